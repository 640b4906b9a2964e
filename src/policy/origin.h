#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "base/error.h"

namespace corral::policy {

// Where a rule or value came from.
struct Origin {
  enum class Layer { Default, Agent, User, Project, Flag, Floor };

  Layer layer = Layer::Default;
  std::string source = "default";  // "egg.yaml", "~/.config/corral/config.yaml", "--memory"
  int line = 0;                    // 0 where the source has no lines
  int rank = 0;                    // grows with each layer and `base` file: on a tie, higher wins

  auto fields() { return std::tie(layer, source, line, rank); }

  [[nodiscard]] std::string text() const {
    return line > 0 ? source + ":" + std::to_string(line) : source;
  }
};

// "egg.yaml:3: reason"
inline Error error_at(const Origin& origin, std::string_view reason, std::vector<Fix> fixes = {}) {
  return Error(origin.text().append(": ").append(reason), std::move(fixes));
}

template <typename Value>
struct Setting {
  Value value{};
  Origin origin;

  [[nodiscard]] bool is_set() const { return origin.layer != Origin::Layer::Default; }
};

}  // namespace corral::policy
