#pragma once

// Finds and reads the files that a policy is made of.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/locations.h"
#include "policy/flags.h"
#include "policy/policy.h"

namespace corral::run {

// The user's config.yaml, then `named_file` or else the project's own file, then the flags.
// `command` may be empty. Its first word chooses an agent, and the rest may choose its endpoint.
policy::Policy load_policy(const host::Locations& locations,
                           const std::optional<std::string>& named_file,
                           const std::vector<policy::Flag>& flags,
                           const std::vector<std::string>& command);

// The user's config.yaml alone.
policy::Policy load_user_policy(const host::Locations& locations);

struct ProjectPolicy {
  std::vector<policy::PolicyText> files;  // the project's own first, then its bases
  std::vector<policy::Setting<std::string>> widenings;
};

bool has_project_policy(const host::Locations& locations);

// The project's file as it is now, trusted or not. Throws if there is none or it is not valid.
ProjectPolicy inspect_project_policy(const host::Locations& locations);

}  // namespace corral::run
