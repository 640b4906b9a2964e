#pragma once

// `corral --generate KIND`: the files that an install puts beside the program.

#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "cli/manual/help.h"

namespace corral::cli {

struct Manual {
  std::string version;
  CommandHelp top;
  std::vector<CommandHelp> commands;

  // Asks the command, and each of its choices, for its help.
  void add(const Words& name, CommandMain* main, std::string_view summary);
};

CommandHelp ask_for_help(CommandMain* main, Words words = {});

// Throws for an unknown kind.
std::string generate_file(std::string_view kind, const Manual& manual);

std::string man_page(const Manual& manual);
std::string bash_completion(const Manual& manual);
std::string zsh_completion(const Manual& manual);
std::string fish_completion(const Manual& manual);

}  // namespace corral::cli
