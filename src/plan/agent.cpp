#include "plan/agent.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "host/rule_paths.h"
#include "plan/system_files.h"
#include "policy/agent_profile.h"

namespace corral::plan {
namespace {

void announce_hosts(const policy::Policy& policy, const policy::Agent& agent, Plan& plan) {
  std::vector<std::string> hosts;
  for (const policy::NetworkRule& rule : policy.network.allow) {
    if (rule.origin.layer == policy::Origin::Layer::Agent) hosts.push_back(rule.text());
  }
  if (!hosts.empty())
    plan.explanation.notices.push_back({agent.name + " may reach " + join(hosts, ", ")});
}

void plan_agent_files(const policy::Agent& agent, const host::HostFacts& host, Plan& plan) {
  for (const auto& [path, text] : agent.profile->home_files) {
    if (is_in_private_home(plan, path)) plan.launch.home_files.first[path] = text;
  }
  for (const auto& [path, file] : host.agent.files) {
    if (!is_in_private_home(plan, path)) {
      if (agent.settings && path == agent.profile->settings.front()) {
        throw policy::error_at(
            agent.settings->origin,
            fmt::format("a rule grants the host's ~/{}, so it cannot be replaced", path),
            {{"fix", "remove that rule: the agent's set-up comes along without it"}});
      }
      continue;
    }
    plan.launch.home_files.carried[path] = file.text;
    if (file.source.empty()) continue;
    std::string how = "copied into the private home";
    if (file.masked > 0) how += fmt::format(", less {} of its values", file.masked);
    plan.explanation.rows.push_back(
        {"fs", "copy", file.source, agent.profile->origin, std::move(how)});
  }
}

// Seatbelt cannot show one file in place of another, so there it is only hidden.
void plan_masked_files(const policy::Origin& origin, const host::HostFacts& host, Plan& plan) {
  const bool can_replace = plan.platform == host::Platform::Linux;
  for (const auto& [path, text] : host.agent.masked) {
    const Mount* around = mount_at(plan.launch.mounts, path);
    if (around == nullptr ||
        (around->kind != Mount::Kind::Host && around->kind != Mount::Kind::Freeze)) {
      continue;
    }
    const Mount cover = can_replace ? Mount{Mount::Kind::Text, path, FileKind::File, false, text}
                                    : Mount{Mount::Kind::Hide, path, FileKind::File};
    auto place = std::ranges::lower_bound(plan.launch.mounts, path, path_order, &Mount::path);
    if (place != plan.launch.mounts.end() && place->path == path)
      place = plan.launch.mounts.erase(place);
    plan.launch.mounts.insert(place, cover);
    plan.explanation.rows.push_back(
        {"fs",
         can_replace ? "ro" : "deny",
         path,
         origin,
         can_replace ? "a copy, less its credentials" : "it holds a credential",
         {path}});
    if (!can_replace) {
      plan.explanation.left_behind.push_back(
          {abbreviate(path, host.locations.home), "--ro " + shell_quote(path)});
    }
  }
}

// Gives the agent its stand-in for the host's login. False if there is no way to.
bool place_stand_in(const policy::LoginProfile& profile, const host::HostFacts& host,
                    host::LoginFacts& login, Plan& plan) {
  if (is_in_private_home(plan, profile.file)) {
    plan.launch.home_files.carried[profile.file] = host.agent.stand_in;
    plan.launch.home_files.fresh[profile.file] = host.agent.stand_in;
    return true;
  }
  login.by_variable = !profile.variable.empty();
  return login.by_variable;
}

// The cover comes only once the file is there.
bool can_plant(const std::string& file, const Plan& plan) {
  const Mount* cover = mount_at(plan.launch.mounts, file);
  const Mount* folder = mount_at(plan.launch.mounts, parent_of(file));
  return plan.platform == host::Platform::Linux && cover != nullptr &&
         cover->shape == FileKind::Missing && folder != nullptr &&
         (folder->writable || folder->kind == Mount::Kind::Pin);
}

void plan_login(const policy::Policy& policy, const host::HostFacts& host, host::LoginFacts login,
                Plan& plan) {
  const policy::Agent& agent = policy.agent.value();
  const policy::LoginProfile& profile = agent.profile->login.value();
  const std::string file = abbreviate(login.host.file, host.locations.home);
  if (host::is_named_by_rule(policy, host, host::is_exact_grant, login.host.file)) {
    plan.explanation.notices.push_back(
        {file + " is granted, so the login's real tokens are inside", true});
    return;
  }
  if (can_plant(login.host.file, plan)) {
    plan.explanation.notices.push_back(
        {fmt::format(
             "the command can create {}, and so log the host's {} in to any account; log in "
             "on the host first, or do not grant that folder",
             file, agent.name),
         true});
  }
  std::string place = "if it logs in from inside";
  if (login.found == host::LoginFacts::Found::OnHost) {
    if (!place_stand_in(profile, host, login, plan)) {
      plan.explanation.notices.push_back(
          {fmt::format("{} is not logged in: a rule covers the place of {}; remove it, as the "
                       "agent's set-up comes along without it",
                       agent.name, file),
           true});
      return;
    }
    place = login.host.keychain.empty() ? file : "the keychain";
  } else if (login.found == host::LoginFacts::Found::MadeInside) {
    place = "made from inside";
    // The file that the agent wrote at the time says more, if it is still there.
    if (plan.launch.home_files.carried.erase(profile.file) > 0)
      plan.launch.home_files.first[profile.file] = host.agent.stand_in;
    plan.explanation.notices.push_back(
        {fmt::format("{} uses the login that was made in this project's sandbox; "
                     "to end it: rm {}",
                     agent.name, shell_quote(login.own.file))});
  }
  plan.explanation.rows.push_back({"network", fmt::format("login of {} ({})", agent.name, place),
                                   "", agent.profile->origin,
                                   "gateway: TLS intercepted, token added; broker: refreshes it"});
  plan.network.login = std::move(login);
}

}  // namespace

std::vector<std::string> with_agent_arguments(const policy::Agent& agent,
                                              std::vector<std::string> command) {
  const policy::AgentProfile& profile = *agent.profile;
  if (command.front() == agent.name) command.front() = profile.program;
  if (name_of(command.front()) != name_of(profile.program)) return command;
  // It starts no session, and Claude Code takes five times as long if it has any other argument.
  if (command.size() == 2 && command.back() == "--version") return command;
  const auto is_given = [&](const std::string& flag) {
    return std::ranges::count(command, flag) > 0;
  };
  if (agent.skip_permissions && !profile.skip_permissions.empty() &&
      std::ranges::none_of(profile.skip_permissions, is_given)) {
    command.insert(command.begin() + 1, profile.skip_permissions.front());
  }
  command.insert(command.begin() + 1, agent.arguments.begin(), agent.arguments.end());
  return command;
}

void plan_inner_launcher(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  const std::string folder = ".corral/bin";
  const auto path = plan.launch.command.environment.find("PATH");
  if (!policy.agent || host.agent.launcher.empty() || policy.nested.value ||
      path == plan.launch.command.environment.end() || !is_in_private_home(plan, folder)) {
    return;
  }
  const policy::AgentProfile& profile = *policy.agent->profile;
  plan.launch.home_files.fresh[join_path(folder, name_of(profile.program))] = host.agent.launcher;
  const Mount& home = *mount_at(plan.launch.mounts, plan.locations.home);
  const bool is_moved = plan.platform == host::Platform::Macos;
  const std::string inside = join_path(is_moved ? home.source : home.path, folder);
  path->second = inside + ":" + path->second;
  plan.explanation.rows.push_back({"env", "prepend", inside + " to PATH", profile.origin,
                                   "starts the agent with its own sandbox off"});
}

void plan_agent(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  // git's hooks are masked in any run.
  if (!policy.agent)
    return plan_masked_files({policy::Origin::Layer::Default, "your set-up"}, host, plan);
  const policy::Agent& agent = *policy.agent;
  plan.explanation.rows.push_back({"process", "agent", agent.name, agent.origin, "profile"});
  if (agent.skip_permissions) {
    const std::vector<std::string>& flags = agent.profile->skip_permissions;
    plan.explanation.rows.push_back(
        {"process", "prompts", "skipped", *agent.skip_permissions,
         flags.empty() ? "nothing: this agent has no such flag" : flags.front()});
  }
  announce_hosts(policy, agent, plan);
  for (const std::string& text : host.agent.warnings)
    plan.explanation.notices.push_back({text, true});
  if (!host.agent.arguments.empty())
    plan.launch.command.words = with_agent_arguments(agent, host.agent.arguments);
  plan_agent_files(agent, host, plan);
  plan_masked_files(agent.profile->origin, host, plan);
  if (host.agent.login) plan_login(policy, host, *host.agent.login, plan);
}

void plan_audit(const policy::Policy& policy, Plan& plan) {
  plan.run.records_output = policy.audit.value;
  if (!plan.run.records_output) return;
  plan.explanation.rows.push_back({"process", "audit", "its output", policy.audit.origin,
                                   "supervisor: an asciicast beside the run's record"});
}

}  // namespace corral::plan
