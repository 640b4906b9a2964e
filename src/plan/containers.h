#pragma once

// --containers: `docker`, and the engine behind it.

namespace corral::host {
struct HostFacts;
}  // namespace corral::host

namespace corral::policy {
struct Policy;
}  // namespace corral::policy

namespace corral::plan {

struct Plan;

inline constexpr const char* kEngineStoresFolder = "containers.v1";  // in a project's state
inline constexpr const char* kKeptStore = "kept";  // in that; the others go with their runs
inline constexpr const char* kEngineSocket = "/run/corral/docker/docker.sock";
inline constexpr const char* kEngineProgram = "/run/corral/engine/corral-engine";

// Once the mounts and the environment are planned. Throws if this host cannot run an engine.
void plan_containers(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

}  // namespace corral::plan
