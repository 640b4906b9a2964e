#pragma once

// --image: its files are the system, and the host's are left out.

namespace corral::host {
struct HostFacts;
struct KnownPath;
}  // namespace corral::host

namespace corral::policy {
struct Policy;
}  // namespace corral::policy

namespace corral::plan {

struct Plan;

// Whether it is a part of the host's system, which an image replaces.
bool gives_way_to_image(const host::KnownPath& known, const host::HostFacts& host);

// Once the rules are settled.
void plan_image_mounts(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

// Once the policy's own variables are planned.
void plan_image_environment(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

// Once the command's words are final: a dev container's commands come before them.
void plan_image_set_up(const policy::Policy& policy, Plan& plan);

}  // namespace corral::plan
