#pragma once

// corral-engine runs in the engine's namespaces, where the command can steer it. Nothing is
// enforced here.

#include <string>
#include <vector>

#include "host/environment.h"

namespace corral::sandbox::engine {

inline constexpr const char* kOwnFolder = "/run/engine";
inline constexpr const char* kRuntimeLink = "/run/engine/crun";  // to this program
inline constexpr const char* kRealRuntimeLink = "/run/engine/real-crun";
inline constexpr const char* kTrustFile = "/run/engine/trust";  // NAME=VALUE, a line each

// Gives the view its own /proc, /dev, /sys and /run.
void complete_root();

// Gives podman's environment.
host::Environment write_settings(const std::string& crun);

// As pid 1: starts podman for each socket that is called, until SIGTERM.
[[noreturn]] void serve(const std::string& podman, const std::string& crun);

// In crun's place: fits each container to the sandbox, then executes crun.
[[noreturn]] void act_as_runtime(std::vector<std::string> words);

}  // namespace corral::sandbox::engine
