#pragma once

// corral-engine runs in the engine's namespaces, where the command can steer it. Nothing is
// enforced here.

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/fd.h"
#include "host/environment.h"

namespace corral::sandbox::engine {

inline constexpr const char* kOwnFolder = "/run/engine";
inline constexpr const char* kRuntimeLink = "/run/engine/crun";  // to this program
inline constexpr const char* kRealRuntimeLink = "/run/engine/real-crun";
inline constexpr const char* kTrustFile =
    "/run/engine/trust";  // the variables for the gateway's CA

inline constexpr const char* kStartedPipe = "/run/engine/started";  // a container's id on each line

// Gives the view its own /proc, /dev, /sys, /run and /var.
void complete_root();

// Gives podman's environment.
host::Environment write_settings(const std::string& crun);

Fd listen_at(const std::string& path);

// For a podman that needs it: starts a process that takes the listener's calls, and puts the one
// that they go on to in its place.
bool loses_exit_status(const std::string& podman);
pid_t start_relay(Fd& listener);

// What Docker's daemon or systemd would do.
void remove_leftovers(const std::string& podman, const host::Environment& environment);
void start_health_checks(const std::string& podman, const host::Environment& environment);
void stop_containers(const std::string& podman, const host::Environment& environment);

// As pid 1: starts podman for each socket that is called, until SIGTERM.
[[noreturn]] void serve(const std::string& podman, const std::string& crun);

// In crun's place: fits each container to the sandbox, then executes crun.
[[noreturn]] void act_as_runtime(std::vector<std::string> words);

}  // namespace corral::sandbox::engine
