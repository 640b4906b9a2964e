#pragma once

#include <string>

namespace corral {

// Where a rule or value came from.
struct Origin {
  enum class Layer { Default, Agent, User, Project, Flag };

  Layer layer = Layer::Default;
  std::string source = "default";  // "egg.yaml", "~/.config/corral/config.yaml", "--memory"
  int line = 0;                    // 0 where the source has no lines
  int rank = 0;                    // grows with each layer and `base` file: on a tie, higher wins

  [[nodiscard]] std::string text() const {
    return line > 0 ? source + ":" + std::to_string(line) : source;
  }
};

template <typename Value>
struct Setting {
  Value value{};
  Origin origin;
};

}  // namespace corral
