#include "run/grants/checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/environment.h"
#include "network/secrets/writable_paths.h"
#include "policy/glob.h"

namespace corral::run {
namespace {

bool rule_covers(const policy::FileRule& rule, const std::string& path) {
  const std::string folder = resolve(rule.path).path;
  return is_within(path, folder) &&
         (rule.glob.empty() || policy::matches_path(rule.glob + "/**", relative_to(path, folder)));
}

// A secret's command runs again during a run, unconfined, and the broker reads its roots again.
void refuse_writable_programs(const plan::Plan& plan, const std::string& path) {
  const plan::NetworkSpec& spec = plan.network;
  host::Locations no_project = plan.locations;
  no_project.project = no_project.home;
  const network::WritablePaths writable({.writable = {path}}, no_project);
  bool runs_commands = spec.repository.has_value();
  for (const policy::Secret& secret : spec.secrets) {
    if (secret.source != policy::Secret::Source::Command) continue;
    runs_commands = true;
    if (!writable.mentioned_in(join(secret.words, "\n")).empty())
      throw Error(fmt::format("the command of secret {} runs unconfined and uses it", secret.name));
  }
  const bool has_secrets = runs_commands || spec.login || !spec.secrets.empty();
  for (const auto& [name, value] : host::host_environment()) {
    const bool is_used =
        (runs_commands && name != "PWD" && name != "OLDPWD" && name != "_") ||
        (plan.bridges && name == "PATH") ||
        (has_secrets && (name.find("CERT") != name.npos || name.ends_with("BUNDLE")));
    if (is_used && !writable.mentioned_in(value).empty())
      throw Error(
          fmt::format("what corral runs outside for this run obeys {}, which names it", name));
  }
}

}  // namespace

void refuse_denied_grant(const policy::Policy& policy, const policy::FileRule& grant,
                         const ResolvedPath& where) {
  const bool writes = grant.access == policy::Access::ReadWrite;
  for (const policy::FileRule& rule : policy.fs.rules) {
    const bool forbids =
        rule.access == policy::Access::Deny || (writes && rule.access == policy::Access::DenyWrite);
    if (!forbids || !rule_covers(rule, where.path)) continue;
    throw Error(fmt::format("{} denies {}{}", rule.origin.text(),
                            rule.access == policy::Access::Deny ? "" : "writing to ",
                            join_path(rule.path, rule.glob)));
  }
}

void refuse_unforeseen_grant(const plan::Plan& plan, const std::string& path, bool writable) {
  if (const auto& login = plan.network.login) {
    const std::string folder = resolve(std::string(parent_of(login->host.file))).path;
    if (is_within(folder, path)) throw Error("the agent's login is kept in " + folder);
  }
  if (!writable) return;
  if (const auto& disk = plan.launch.limits.resources.disk) {
    throw Error(fmt::format("the disk limit ({}) counts only what was writable at launch",
                            disk->origin.text()));
  }
  refuse_writable_programs(plan, path);
}

}  // namespace corral::run
