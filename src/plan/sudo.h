#pragma once

// --sudo: the system folders get a writable overlay, and `sudo` gives a look of root.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "host/sudo_facts.h"

namespace corral::host {
struct HostFacts;
struct KnownPath;
}  // namespace corral::host

namespace corral::policy {
struct Policy;
}  // namespace corral::policy

namespace corral::plan {

struct Plan;

inline constexpr const char* kSudoLibrary = "/usr/local/libexec/corral-sudo.so";

inline constexpr const char* kSharedSystemFolder = "system.v1";  // in corral's state
inline constexpr const char* kInstallsFolder = "installs.v1";    // in a project's

struct SudoSpec {
  enum class Installs {
    Kept,
    Borrowed,  // the run sees the project's, and its own go with it
    Unseen,    // it starts from the host's system, and its own go with it
  };

  Installs installs = Installs::Kept;
  std::string shared_folder;
  std::string installs_folder;
  std::map<std::string, std::string> own_files;  // by path; they must be writable, so no mounts
};

SudoSpec::Installs fate_of_installs(const policy::Policy& policy);

// The folders that get an overlay. Throws if this host cannot give /usr one.
std::vector<std::string> installable_folders(const policy::Policy& policy,
                                             const host::HostFacts& host);

// Whether the host's own files show through the overlay at `path`. Elsewhere it lies on a copy.
bool lies_on_host(std::string_view path);

// Whether the user's own copy of /etc, which holds only what everyone may read, makes a rule
// needless.
bool is_settled_by_copy(const host::KnownPath& known);

// Once the mounts and the environment are planned. Without --sudo, `sudo` only says so.
void plan_sudo(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

}  // namespace corral::plan
