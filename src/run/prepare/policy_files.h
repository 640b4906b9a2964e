#pragma once

// Finds and reads the files that a policy is made of.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/places.h"
#include "policy/flags.h"
#include "policy/policy.h"

namespace corral {

// The user's config.yaml, then `named_file` or else the project's own file, then the flags.
// `command` may be empty. Its first word chooses an agent, and the rest may choose its endpoint.
Policy load_policy(const Places& places, const std::optional<std::string>& named_file,
                   const std::vector<Flag>& flags, const std::vector<std::string>& command);

// The user's config.yaml alone.
Policy load_user_policy(const Places& places);

struct ProjectPolicy {
  std::vector<PolicyText> files;  // the project's own first, then its bases
  std::vector<Setting<std::string>> widenings;
};

bool has_project_policy(const Places& places);

// The project's file as it is now, trusted or not. Throws if there is none or it is not valid.
ProjectPolicy inspect_project_policy(const Places& places);

}  // namespace corral
