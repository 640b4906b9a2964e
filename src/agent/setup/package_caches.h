#pragma once

// What the host has downloaded already.

#include <string>
#include <vector>

#include "agent/setup/grants.h"
#include "agent/setup/package_settings.h"
#include "agent/setup/user_files.h"

namespace corral::agent {

// One that can lie under the project's own. It may hold other projects' private packages, so it
// takes a read-only grant of `path`.
struct HostCache {
  std::string tool;
  std::string path;
};

// Those that exist, of the tools that the project seems to use.
std::vector<HostCache> caches_for_project(const UserFiles& files);

// Sets up each tool whose cache is granted read-only to look there first, and grants the browsers
// that test tools have fetched.
void use_host_caches(const policy::Policy& policy, const host::HostFacts& host, UserFiles& files,
                     SetupGrants& grants, PackageSettings& settings);

// pnpm refuses a node_modules that was made with a store at another path, and inside it would
// choose one in the project, which is on a mount of its own. So the private store gets the host's
// path.
void match_pnpm_store(const UserFiles& files, PackageSettings& settings);

}  // namespace corral::agent
