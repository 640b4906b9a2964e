#pragma once

// The command line. Each command describes itself with a CommandUsage and parses its own words.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/request.h"
#include "policy/flags.h"

namespace corral::cli {

using Words = std::vector<std::string>;

struct CommandUsage {
  std::string_view synopsis;  // "corral log [RUN]"
  std::string_view summary;
  std::vector<policy::FlagSpec> flags;  // a name may have a short form first: "-f,--follow"
  std::size_t max_operands = 0;
  bool takes_command = false;  // all words from the first operand on are the command's
  std::string footer;
};

struct Arguments {
  std::vector<policy::Flag> flags;  // as given, under their long names
  Words operands;
  std::shared_ptr<run::EditorBridge> editor;  // for the run that they ask for

  [[nodiscard]] bool has(std::string_view flag) const;
  [[nodiscard]] std::optional<std::string> value(std::string_view flag) const;  // its last
};

// Throws an Error for any misuse. For --help, throws a HelpRequest, so a command calls it first.
Arguments parse_arguments(const CommandUsage& usage, const Words& words);

// The position of the first word that is neither one of `flags` nor the value of one. It may be
// that of "--", or the end.
std::size_t skip_flags(const std::vector<policy::FlagSpec>& flags, const Words& words);

// The flags of `corral run`, which `explain` and `verify` take too.
std::vector<policy::FlagSpec> run_flags();

// Reads the policy that arguments parsed with run_flags() lead to.
Request make_request(const Arguments& arguments, Words command = {});

}  // namespace corral::cli
