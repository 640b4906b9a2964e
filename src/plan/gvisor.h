#pragma once

// --runtime gvisor: runsc starts inside the usual sandbox, and the command inside runsc.

#include <string>

namespace corral {

struct HostFacts;
struct Places;
struct Plan;
struct Policy;

struct GvisorPlan {
  std::string runsc;
  std::string helper;
};

std::string gvisor_helper(const Places& places);

// Once all else is planned. Throws for whatever gVisor would not enforce.
void plan_gvisor(const Policy& policy, const HostFacts& host, Plan& plan);

}  // namespace corral
