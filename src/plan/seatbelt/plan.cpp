#include "plan/seatbelt/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "plan/seatbelt/profile.h"
#include "policy/glob.h"
#include "policy/keys_macos.h"

namespace corral::plan {
namespace {

std::vector<std::string> exact_grants(const policy::Policy& policy, const host::HostFacts& host,
                                      policy::Access least) {
  std::vector<std::string> paths;
  for (std::size_t index = 0; index < policy.fs.rules.size(); ++index) {
    const policy::FileRule& rule = policy.fs.rules[index];
    if (rule.access <= least && rule.glob.empty()) paths.push_back(host.mac.rule_folders[index]);
  }
  return paths;
}

bool lies_in_a_match(std::string_view path, const SeatbeltSpec::Pattern& pattern) {
  return is_within(path, pattern.folder) &&
         policy::matches_path(pattern.glob + "/**", relative_to(path, pattern.folder));
}

void plan_patterns(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  const std::vector<std::string> granted = exact_grants(policy, host, policy::Access::ReadOnly);
  for (std::size_t index = 0; index < policy.fs.rules.size(); ++index) {
    const policy::FileRule& rule = policy.fs.rules[index];
    if (rule.access < policy::Access::DenyWrite || rule.glob.empty()) continue;
    SeatbeltSpec::Pattern pattern{rule.access == policy::Access::Deny, host.mac.rule_folders[index],
                                  rule.glob};
    for (const std::string& path : granted) {
      // A grant of what is missing is no grant, and the file would get the rights of its folder.
      const bool exists = std::ranges::any_of(host.rule_paths, [&](const auto& matches) {
        return matches.size() == 1 && matches[0].path == path &&
               matches[0].kind != FileKind::Missing;
      });
      if (exists && lies_in_a_match(path, pattern)) pattern.exceptions.push_back(path);
    }
    plan.launch.seatbelt.patterns.push_back(std::move(pattern));
  }
}

void plan_future_guards(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  const std::vector<std::string> lifted = exact_grants(policy, host, policy::Access::ReadWrite);
  for (const std::string& path : host.mac.future_guarded) {
    const Mount* around = mount_at(plan.launch.mounts, path);
    const bool can_be_made =
        around != nullptr && around->writable &&
        (around->kind == Mount::Kind::Host || around->kind == Mount::Kind::Pin);
    if (can_be_made && std::ranges::count(lifted, path) == 0) {
      plan.launch.seatbelt.future_guarded.push_back(path);
    }
  }
  if (plan.launch.seatbelt.future_guarded.empty()) return;
  plan.explanation.rows.push_back(
      {"fs",
       "deny-write",
       fmt::format("{} guarded names not in use", plan.launch.seatbelt.future_guarded.size()),
       {policy::Origin::Layer::Default, "guarded"},
       "Seatbelt"});
}

// The policy's agent or preset that the service's file names, if any.
const policy::Origin* who_needs(std::string_view service, const policy::Policy& policy) {
  constexpr std::string_view kMark = "; needed by: ";
  std::string_view line = seatbelt_section(service);
  line.remove_prefix(line.find(kMark) + kMark.size());
  for (const std::string_view name : split(line.substr(0, line.find('\n')), ' ')) {
    if (policy.agent && policy.agent->name == name) return &policy.agent->origin;
    for (const policy::NetworkRule& rule : policy.network.allow) {
      if ("preset:" + rule.preset == name) return &rule.origin;
    }
  }
  return nullptr;
}

void plan_services(const policy::Policy& policy, Plan& plan) {
  for (const std::string_view service : policy::kMacosServices) {
    const auto named =
        std::ranges::find(policy.macos_services, service, &policy::Setting<std::string>::value);
    const bool is_named = named != policy.macos_services.end();
    const policy::Origin* origin = is_named ? &named->origin : who_needs(service, policy);
    const bool leads_out = service == "certificates";
    // Under these the user has said what may be reached, and nothing is implied.
    const bool is_strict = policy.isolation.value == policy::Isolation::Standard && !is_named;
    if (origin == nullptr || (leads_out && (policy.network.closed || is_strict))) continue;
    plan.launch.seatbelt.services.emplace(service);
    plan.explanation.rows.push_back(
        {"process", "service", std::string(service), *origin, "Seatbelt"});
    if (!leads_out) continue;
    plan.explanation.notices.push_back(
        {fmt::format("the certificate service is open ({}): it fetches the addresses that a "
                     "certificate names, so data can leave through it",
                     origin->text()),
         true});
  }
}

void extend_home_files(const policy::Policy& policy, Plan& plan) {
  const auto file = [&](const char* name) -> std::string* {
    const auto found = plan.launch.home_files.fresh.find(name);
    return found != plan.launch.home_files.fresh.end() && found->second ? &*found->second : nullptr;
  };
  for (std::string* text : {file(".profile"), file(".zprofile")}) {
    if (text != nullptr) *text += "PATH=${CORRAL_GIT_HELP:+$CORRAL_GIT_HELP:}$PATH\n";
  }
  // git would hand the proxy's password to the closed keychain. --repo has a helper of its own.
  if (std::string* text = file(".gitconfig"); text != nullptr && !policy.repository) {
    text->insert(text->find('\n') + 1, "[credential]\n\thelper =\n");
  }
}

}  // namespace

void plan_seatbelt(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  describe_for_macos(plan);
  plan_patterns(policy, host, plan);
  plan_future_guards(policy, host, plan);
  plan_services(policy, plan);
  plan_loopback(policy, plan);
  extend_home_files(policy, plan);
}

void describe_idle_macos_settings(const policy::Policy& policy, Plan& plan) {
  for (const policy::Setting<std::uint16_t>& port : policy.local_ports) {
    plan.explanation.rows.push_back({"network", "local " + policy::port_in_words(port.value), "",
                                     port.origin,
                                     "for macOS: here the sandbox has a loopback of its own"});
  }
  for (const policy::Setting<std::string>& service : policy.macos_services) {
    plan.explanation.rows.push_back(
        {"process", "service", service.value, service.origin, "for macOS only"});
  }
}

}  // namespace corral::plan
