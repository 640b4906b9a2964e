#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "record/reader.h"

namespace corral::cli {

// One addition to a policy.
struct Proposed {
  std::string flag;     // --ro, --rw, --socket, --device, --allow or --allow-private
  std::string subject;  // an absolute path, or a network rule
  std::string remark;
  std::string warning;  // if set, it is named but not proposed
};

// The smallest additions to the plan with which a traced run would have been denied nothing.
std::vector<Proposed> propose_additions(const plan::Plan& plan, const record::RunLog& log);

// The credential store or secret's file that a grant of `path` would show, if any.
std::optional<std::string> credentials_at(const plan::Plan& plan, const std::string& path);

}  // namespace corral::cli
