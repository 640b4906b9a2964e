#pragma once

// The flags among an agent's arguments.

#include <cstddef>
#include <string>
#include <vector>

#include "policy/suggest.h"

namespace corral::agent {

struct FlagValue {
  std::string value;
  std::size_t word = 0;    // the argument that holds the value
  std::size_t offset = 0;  // where it starts in that
};

// From `--flag VALUE`, `--flag=VALUE` and `-fVALUE`, in order, up to a lone `--`.
std::vector<FlagValue> find_flag_values(const std::vector<std::string>& command,
                                        const policy::Names& spellings);

void set_flag_value(std::vector<std::string>& command, const FlagValue& flag,
                    const std::string& value);

}  // namespace corral::agent
