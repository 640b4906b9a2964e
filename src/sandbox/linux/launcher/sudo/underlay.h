#pragma once

// What lies between the host's system and a project's installs. In a user namespace the kernel
// cannot copy root's folders up, so these two trees, which the user owns, stand in for them. All
// projects share them, and each is named after the state of the host that it was made from.

#include <string>

#include "plan/launch_spec.h"

namespace corral::sandbox {

struct Underlay {
  std::string (*name)(const plan::LaunchSpec& spec);
  void (*fill)(const plan::LaunchSpec& spec, int folder);
};

// The folders of /usr and /opt without their files, and the package manager's part of /var.
extern const Underlay kSkeleton;

// A copy of /etc, and sudo itself. It is quick to make, and changes more often.
extern const Underlay kSettings;

// In place of both under --image: sudo, and the accounts.
extern const Underlay kImageSettings;

// Changes when the host installs, upgrades or removes a package.
std::string host_packages_stamp();

}  // namespace corral::sandbox
