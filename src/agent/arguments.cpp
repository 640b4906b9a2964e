#include "agent/arguments.h"

#include <string_view>

namespace corral::agent {

std::vector<FlagValue> find_flag_values(const std::vector<std::string>& command,
                                        const policy::Names& spellings) {
  std::vector<FlagValue> values;
  for (std::size_t at = 1; at < command.size() && command[at] != "--"; ++at) {
    const std::string& word = command[at];
    for (const std::string_view flag : spellings) {
      if (!word.starts_with(flag)) continue;
      if (word == flag) {
        if (at + 1 < command.size()) values.push_back({command[at + 1], at + 1});
      } else if (word[flag.size()] == '=' || flag.size() == 2) {
        const std::size_t offset = flag.size() + (word[flag.size()] == '=' ? 1 : 0);
        values.push_back({word.substr(offset), at, offset});
      }
    }
  }
  return values;
}

void set_flag_value(std::vector<std::string>& command, const FlagValue& flag,
                    const std::string& value) {
  command.at(flag.word).replace(flag.offset, std::string::npos, value);
}

}  // namespace corral::agent
