#pragma once

// The container engine of --containers: podman, as root of a user namespace of subordinate ids.
//
// The command can make it do anything, and whoever can make mounts can get round a cover. So it has
// no mount of the sandbox's. It sees the sandbox's files through FUSE, from a server that has all
// the command's locks (file_server.h), and what a container writes there the command could have
// written. It shares the sandbox's network, cgroup and limits.

#include <sys/types.h>

#include <string>

#include "base/channel.h"
#include "plan/launch_spec.h"

namespace corral::sandbox {

class Limiter;

// The host's folders for podman's storage.
struct EngineStores {
  std::string own;
  std::string borrowed;  // if set, its images can be used too
};

class Engine {
 public:
  // In init, before the command is forked. Makes the engine's namespaces, and moves init into its
  // network. podman itself starts when it is first called.
  Engine(const plan::LaunchSpec& spec, const EngineStores& stores, Limiter& limiter);

  // For the file server.
  Channel take_link() { return std::move(link_); }

  [[nodiscard]] std::string store_path() const;

  // Asks every container to end, and waits a moment for that. False if it had ended already.
  [[nodiscard]] bool stop() const;

 private:
  Channel link_;
  Fd store_;
  Fd process_;
};

}  // namespace corral::sandbox
