#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "record/reader.h"

namespace corral {

// One addition to a policy.
struct Proposed {
  std::string flag;     // --ro, --rw, --socket, --device, --allow or --allow-private
  std::string subject;  // an absolute path, or a network rule
  std::string remark;
  std::string warning;  // if set, it is named but not proposed
};

// The smallest additions to the plan with which a traced run would have been denied nothing.
std::vector<Proposed> propose_additions(const Plan& plan, const RunLog& log);

// The credential store or secret's file that a grant of `path` would show, if any.
std::optional<std::string> credentials_at(const Plan& plan, const std::string& path);

}  // namespace corral
