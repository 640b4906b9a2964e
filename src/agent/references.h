#pragma once

// The files that an instruction file, a command or a script names, as they are written there.

#include <string>
#include <string_view>
#include <vector>

#include "protocol/value_tree.h"

namespace corral::agent {

bool is_markdown_name(std::string_view path);
bool is_script_name(std::string_view path);
bool is_settings_name(std::string_view path);

// Each `@path` outside code and comments.
std::vector<std::string> imports_in(std::string_view markdown);

// The paths from the home that a text names, each as "~/PATH": "$HOME/x.py", or in parts as in
// Path.home() / "a" / "b". Those that a shell only appends or writes to are left out.
std::vector<std::string> home_paths_in(std::string_view text, std::string_view home);

// What a script may load from its own folder: names with an ending, and the modules it imports.
std::vector<std::string> neighbours_in(std::string_view script);

// The folders beside a script whose files it goes through, as in "$DIR"/checks/*. `name` is its
// own.
std::vector<std::string> looped_folders_in(std::string_view script, std::string_view name);

struct CommandWord {
  std::string text;
  std::string before;  // the word before it, or the name in `NAME=text`
  bool is_program = false;
};

// Of a line for a shell or a list of words, and of the lines quoted in them. The files that the
// command writes are left out.
std::vector<CommandWord> words_of_command(const protocol::ValueTree& command);

// What stands between `opening` and "}" in the text, as in {file:PATH} and ${NAME}.
std::vector<std::string> braced_after(std::string_view text, std::string_view opening);

}  // namespace corral::agent
