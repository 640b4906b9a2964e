#include "plan/setup.h"

#include <algorithm>
#include <iterator>

#include "plan/system_files.h"

namespace corral::plan {
namespace {

const policy::Origin kUsersSetup{policy::Origin::Layer::Default, "your set-up"};

// A copy is put back at each launch, so that one run cannot loosen the settings of the next.
void plan_settings_copies(const host::HostFacts& host, Plan& plan) {
  for (const auto& [path, copy] : host.setup.home_files) {
    if (!is_in_private_home(plan, path)) continue;
    plan.launch.home_files.carried[path] = copy.text;
    if (!copy.text) continue;
    plan.launch.home_files.fresh[path] = copy.text;
    if (copy.source.empty()) continue;
    plan.explanation.rows.push_back(
        {"fs", "copy", copy.source, kUsersSetup, "copied into the private home, less credentials"});
  }
}

bool is_decided_by_policy(const policy::Policy& policy, const std::string& name) {
  return policy.env.whole_list ||
         std::ranges::count(policy.env.withheld, name, &policy::Setting<std::string>::value) > 0 ||
         std::ranges::any_of(policy.secrets, [&](const policy::Secret& secret) {
           return secret.name == name || std::ranges::count(secret.words, name) > 0;
         });
}

void plan_setup_variables(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  host::Environment variables = host.setup.variables;
  if (!host.setup.entered_as.empty() &&
      plan.launch.command.start_folder == host.locations.current) {
    variables["PWD"] = host.setup.entered_as;
    if (!policy.env.set.contains("PWD")) plan.launch.command.environment.erase("PWD");
  }
  // A nested namespace has other owners, so there the filter cannot make chown fail as on the host.
  if (plan.launch.locks.nested || plan.launch.locks.holds_gvisor)
    variables["FAKEROOTDONTTRYCHOWN"] = "1";
  for (const auto& [name, value] : variables) {
    if (is_decided_by_policy(policy, name) ||
        !plan.launch.command.environment.emplace(name, value).second) {
      continue;
    }
    plan.explanation.rows.push_back({"env", "set", name, kUsersSetup, "environment filter"});
  }
  plan.network.passed = plan.launch.command.environment;
}

}  // namespace

void plan_setup(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  plan_settings_copies(host, plan);
  plan_setup_variables(policy, host, plan);
  std::ranges::copy(host.setup.tokens, std::back_inserter(plan.network.secrets));
  plan.run.state_notes = host.setup.notes;
}

}  // namespace corral::plan
