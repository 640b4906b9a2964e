#pragma once

// --runtime gvisor: runsc starts inside the usual sandbox, and the command inside runsc.

#include <string>

namespace corral::host {
struct HostFacts;
}  // namespace corral::host

namespace corral::policy {
struct Policy;
}  // namespace corral::policy

namespace corral::plan {

struct Plan;

struct GvisorSpec {
  std::string runsc;
  std::string helper;
};

// Once all else is planned. Throws for whatever gVisor would not enforce.
void refuse_images_under_gvisor(const policy::Policy& policy);  // before either is looked for

void plan_gvisor(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

}  // namespace corral::plan
