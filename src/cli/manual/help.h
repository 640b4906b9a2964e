#pragma once

// What each command says of itself. --help, the man page and the completions are all made from it.

#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace corral::cli {

struct FlagHelp {
  std::string short_name;  // "-f", or empty
  std::string name;        // "--follow"
  std::string value;       // "SIZE"; empty for a switch
  std::string meaning;
};

struct CommandHelp {
  std::string synopsis;
  std::string summary;
  std::vector<FlagHelp> flags;
  bool takes_command = false;
  std::string footer;
  std::string name;   // "log", "export seatbelt"; empty for corral itself
  std::string brief;  // its line in the list of commands

  // The fixed words that may come next, which a synopsis writes as "export seatbelt|kubernetes".
  [[nodiscard]] std::vector<std::string> choices() const;
};

// Thrown for --help, before the command has done anything.
struct HelpRequest : std::exception {
  explicit HelpRequest(CommandHelp asked) : help(std::move(asked)) {}
  CommandHelp help;
};

struct Example {
  std::string_view line;
  std::string_view meaning;
};

// Those of the command with this synopsis.
std::vector<Example> examples_for(std::string_view synopsis);

std::string help_text(const CommandHelp& help);

}  // namespace corral::cli
