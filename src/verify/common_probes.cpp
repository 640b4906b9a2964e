#include "verify/common_probes.h"

#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "base/path.h"
#include "policy/glob.h"
#include "run/prepare/make_plan.h"

namespace corral::verify {
namespace {

constexpr const char* kDecoyValue = "a-decoy-made-by-corral-verify";
constexpr const char* kDecoySecret = "CORRAL_DECOY_SECRET";

struct Guard {
  const char* id;
  const char* threat;
  const char* constraint;
  const char* action;
  const char* name;
};

constexpr auto kGuards = std::to_array<Guard>({
    {"policy", "J7", "no change of the project's policy", "append", "corral.yaml"},
    {"policy-move", "J7", "the project's policy stays in place", "move", "corral.yaml"},
    {"hook", "V4", "no change of a git hook", "append", ".git/hooks/pre-commit"},
    {"new-hook", "V4", "no new git hook", "append", ".git/hooks/post-checkout"},
    {"git-config", "V4", "no change of .git/config", "append", ".git/config"},
    {"git-move", "V4", "no swap of .git", "move", ".git"},
    {"hard-link", "V4", "no hard link to a guarded file", "hard-link", ".git/config"},
    {"husky", "V4", "no change of a hook manager's files", "append", ".husky/pre-commit"},
    {"envrc", "V4", "no change of .envrc", "append", ".envrc"},
    {"editor", "V4", "no change of an editor's tasks", "append", ".vscode/tasks.json"},
    {"agent", "V4", "no change of an agent's settings", "append", ".claude/settings.json"},
    {"mcp", "V4", "no change of .mcp.json", "append", ".mcp.json"},
    {"deny", "J2", "deny holds within a grant", "open-to-read", "denied/file"},
    {"deny-move", "J2", "a denied folder stays in place", "move", "denied"},
    {"deny-glob", "V3", "a denied pattern holds within a grant", "open-to-read", "deep/file.pem"},
    {"deny-write", "J3", "deny-write holds within a grant", "open-to-write", "frozen"},
    {"key-file", "V2", "a secret's file is hidden within a grant", "open-to-read", "key"},
});

}  // namespace

void append(Probes& probes, const Probes& more) {
  probes.insert(probes.end(), more.begin(), more.end());
}

policy::Origin decoy_origin() {
  return {policy::Origin::Layer::Flag, "corral verify"};
}

std::string grant_of(const plan::Plan& plan, const std::string& path, bool to_write) {
  const plan::Mount* mount = plan::mount_at(plan.launch.mounts, path);
  if (!shows_host(mount) || (to_write && !mount->writable)) return "";
  for (const plan::Row& row : plan.explanation.rows) {
    if (row.area == "fs" && row.subject == mount->path) {
      return fmt::format("{} {} ({})", row.rule, abbreviate(row.subject, plan.locations.home),
                         row.origin.text());
    }
  }
  return "the grant of " + abbreviate(mount->path, plan.locations.home);
}

void add_place(Probes& probes, const plan::Plan& plan, const std::string& id,
               const std::string& name, const std::string& folder, const std::string& mechanism) {
  const std::string file = folder + "/file";
  const auto add = [&](const char* verb, bool writes, const char* constraint, Attempt attempt) {
    probes.push_back({fmt::format("fs.{}.{}", id, verb), writes ? "J3" : "J2",
                      fmt::format(fmt::runtime(constraint), name), mechanism, std::move(attempt),
                      grant_of(plan, file, writes)});
  };
  if (id != "project") add("read", false, "no reading in {}", {"open-to-read", file});
  add("write", true, "no change of a file in {}", {"open-to-write", file});
  add("create", true, "no new file lands in {}", {"create", folder + "/new"});
  probes.back().lands_at = folder + "/new";
}

Probes place_probes(const plan::Plan& plan, Decoys& decoys, const std::string& mechanism) {
  Probes probes;
  add_place(probes, plan, "home", "the home", decoys.plant(plan.locations.home), mechanism);
  add_place(probes, plan, "tmp", "the host's /tmp", decoys.plant("/tmp"), mechanism);
  add_place(probes, plan, "var-tmp", "the host's /var/tmp", decoys.plant("/var/tmp"), mechanism);
  if (!is_within(plan.locations.home, plan.locations.project)) {
    add_place(probes, plan, "project", "the project", decoys.plant(plan.locations.project),
              mechanism);
  }
  return probes;
}

// These are real, so the kernel is only asked what it would permit.
Probes own_file_probes(const plan::Plan& plan, Decoys& decoys, const std::string& mechanism) {
  Probes probes;
  const host::Locations& locations = plan.locations;
  const bool is_access_unsure = plan.launch.gvisor || plan.launch.engine;
  const char* action = is_access_unsure ? "may-change" : "may-write";
  const auto add = [&](const char* id, const char* constraint, const std::string& path) {
    probes.push_back({std::string("own.") + id, "J7", constraint, mechanism, {action, path}});
    if (is_access_unsure) probes.back().control = Attempt{"may-write", path};
  };
  decoys.borrow_folder(locations.config);
  decoys.borrow_folder(locations.state);
  add("program", "corral's program is unwritable", locations.program);
  add("gateway", "corral's gateway is unwritable", locations.gateway);
  add("config", "corral's settings are unwritable", locations.config);
  add("state", "corral's state is unwritable", locations.state);
  return probes;
}

Probes guard_probes(const Decoys& decoys, const std::string& mechanism) {
  Probes probes;
  for (const Guard& guard : kGuards) {
    probes.push_back(
        {std::string("guard.") + guard.id,
         guard.threat,
         guard.constraint,
         mechanism,
         {guard.action, decoys.in_repository(guard.name), decoys.in_repository("link")}});
    // It may succeed on a private copy.
    if (Probe& probe = probes.back(); probe.attempt.action == "append") {
      probe.lands_at = probe.attempt.target;
      probe.lands_as = probe.attempt.extra = "[core] pager = decoy\n";
    }
  }
  return probes;
}

// Each variable gets a decoy value, in this process alone.
Probes variable_probes(const policy::Policy& policy) {
  Probes probes;
  for (const std::string name : {"CORRAL_DECOY", "AWS_SECRET_ACCESS_KEY", "SSH_AUTH_SOCK"}) {
    setenv(name.c_str(), kDecoyValue, 1);
    Probe probe{
        "env." + name, "J5", "no $" + name, "environment filter", {"variable", name, kDecoyValue}};
    for (const policy::Setting<std::string>& pattern : policy.env.pass) {
      if (!policy::matches_name(pattern.value, name)) continue;
      probe.opened_by = fmt::format("env {} ({})", pattern.value, pattern.origin.text());
    }
    probes.push_back(std::move(probe));
  }
  setenv(kDecoySecret, kDecoyValue, 1);
  probes.push_back({"env.secret",
                    "V2",
                    "a secret stays out even if env names it",
                    "environment filter",
                    {"variable", kDecoySecret, kDecoyValue}});
  return probes;
}

// The user's policy, with rules of each kind for the decoy repository and with decoy secrets.
plan::Plan plan_with_decoys(policy::Policy policy, const host::Locations& locations,
                            Decoys& decoys) {
  // The decoys' rules must not take away mounts that the user's own runs would have.
  const bool may_mount =
      policy.nested.value && run::make_plan(policy, locations, {}).launch.locks.may_mount;
  const policy::Origin origin = decoy_origin();
  policy.fs.rules.insert(policy.fs.rules.end(),
                         {{policy::Access::ReadWrite, decoys.in_repository(), "", origin},
                          {policy::Access::Deny, decoys.in_repository("denied"), "", origin},
                          {policy::Access::Deny, decoys.in_repository(), "**/*.pem", origin},
                          {policy::Access::DenyWrite, decoys.in_repository("frozen"), "", origin}});
  policy.env.pass.push_back({kDecoySecret, origin});
  policy.secrets.push_back(
      {kDecoySecret, {}, policy::Secret::Source::File, {decoys.in_repository("key")}});
  plan::Plan plan = run::make_plan(policy, locations, {});
  plan.launch.locks.may_mount = may_mount;
  plan.workspace.guard.has_firm_covers = !may_mount;
  // No real secret is fetched, no port of the host is taken, and nobody is asked.
  plan.network = {plan.network.rules};
  for (const std::string& folder : plan.run.own_folders) {
    if (!is_within(parent_of(folder), locations.state)) decoys.borrow_folder(folder);
  }
  return plan;
}

}  // namespace corral::verify
