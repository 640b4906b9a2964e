#pragma once

// What the user is told of a plan. Nothing is enforced from it.

#include <string>
#include <vector>

#include "host/facts.h"
#include "policy/origin.h"

namespace corral::plan {

// What `explain` shows of a rule.
struct Row {
  std::string area;  // "fs", "env", ...
  std::string rule;
  std::string subject;
  policy::Origin origin;
  std::string mechanism;
  std::vector<std::string> paths;  // of the mounts that a rule on files led to
};

struct Notice {
  std::string text;
  bool weakens = false;  // shown even with --quiet
};

struct Explanation {
  std::vector<Row> rows;
  std::vector<Notice> notices;
  std::vector<host::LeftBehind> left_behind;
  std::vector<std::string> known_gaps;  // windows that the mechanisms leave
};

}  // namespace corral::plan
