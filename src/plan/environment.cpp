#include "plan/environment.h"

#include <algorithm>

#include "base/test_switches.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::plan {
namespace {

bool holds_secret(const policy::Policy& policy, const std::string& name) {
  return std::ranges::any_of(policy.secrets, [&](const policy::Secret& secret) {
    return secret.name == name || (secret.source == policy::Secret::Source::Variable &&
                                   !secret.words.empty() && secret.words.front() == name);
  });
}

// Inside, the host's proxy is out of reach and not needed, and its address may hold a password.
bool is_proxy_setting(const std::string& name) {
  const std::string lower = lowercase(name);
  return lower == "http_proxy" || lower == "https_proxy" || lower == "all_proxy";
}

}  // namespace

void prepend_to_path(const std::string& folder, const policy::Origin& origin, std::string why,
                     Plan& plan) {
  plan.launch.command.search_path.insert(0, folder + ":");
  const auto path = plan.launch.command.environment.find("PATH");
  if (path == plan.launch.command.environment.end()) return;
  path->second.insert(0, folder + ":");
  plan.explanation.rows.push_back({"env", "prepend", folder + " to PATH", origin, std::move(why)});
}

void plan_environment(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  host::Environment offered = host.environment;
  offered["HOME"] = host.locations.named_home;
  offered["USER"] = plan.launch.identity.name;
  if (offered.contains("LOGNAME")) offered["LOGNAME"] = plan.launch.identity.name;
  if (offered.contains("PWD")) offered["PWD"] = plan.launch.command.start_folder;
  for (const policy::Setting<std::string>& name : policy.env.withheld) {
    const auto passes_later = [&](const policy::Setting<std::string>& passed) {
      return passed.value == name.value && passed.origin.rank > name.origin.rank;
    };
    if (std::ranges::any_of(policy.env.pass, passes_later)) continue;
    offered.erase(name.value);
    plan.explanation.rows.push_back(
        {"env", "withhold", name.value, name.origin, "environment filter"});
  }
  offered.emplace("PATH", "/usr/local/bin:/usr/bin:/bin");

  if (is_dropped("environment")) plan.launch.command.environment = offered;
  for (const policy::Setting<std::string>& pattern : policy.env.pass) {
    plan.explanation.rows.push_back(
        {"env", "pass", pattern.value, pattern.origin, "environment filter"});
    for (const auto& [name, value] : offered) {
      if (is_proxy_setting(name) && pattern.value != name) continue;
      if (policy::matches_name(pattern.value, name) && !holds_secret(policy, name)) {
        plan.launch.command.environment[name] = value;
      }
    }
  }
  const auto set = [&](const std::string& name, const policy::Setting<std::string>& setting) {
    plan.launch.command.environment[name] = setting.value;
    plan.explanation.rows.push_back({"env", "set", name, setting.origin, "environment filter"});
  };
  if (policy.shell) set("SHELL", *policy.shell);
  for (const auto& [name, setting] : policy.env.set) set(name, setting);
  plan.launch.command.search_path =
      (plan.launch.command.environment.contains("PATH") ? plan.launch.command.environment : offered)
          .at("PATH");
}

}  // namespace corral::plan
