#pragma once

// --runtime gvisor: runsc starts inside the usual sandbox, and the command inside runsc.

#include <string>

namespace corral {

struct HostFacts;
struct Plan;
struct Policy;

struct GvisorSpec {
  std::string runsc;
  std::string helper;
};

// Once all else is planned. Throws for whatever gVisor would not enforce.
void plan_gvisor(const Policy& policy, const HostFacts& host, Plan& plan);

}  // namespace corral
