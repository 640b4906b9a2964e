#include "plan/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/agent.h"
#include "plan/environment.h"
#include "plan/git_help.h"
#include "plan/mounts.h"
#include "plan/packages.h"
#include "plan/repository.h"
#include "plan/rule_paths.h"
#include "plan/seatbelt/plan.h"
#include "plan/setup.h"
#include "plan/system_files.h"
#include "policy/key.h"

namespace corral {
namespace {

constexpr uid_t kStandInForRoot = 65532;  // by convention "nonroot"
constexpr int kFirstLandlockWithRenames = 2;

Identity plan_identity(const HostFacts& host) {
  const Account& account = host.account;
  if (account.uid != 0 || host.platform == Platform::Macos)
    return {Identity::Mode::Same, account.uid, account.gid, account.name};
  return {host.kernel.id_mapping ? Identity::Mode::Mapped : Identity::Mode::HostRoot,
          kStandInForRoot, kStandInForRoot, "corral"};
}

Locks plan_locks(const Policy& policy, const KernelFacts& kernel) {
  if (policy.runtime.value == Runtime::Gvisor) return {.holds_gvisor = true};
  if (policy.nested.value || kernel.landlock_abi < kFirstLandlockWithRenames) {
    return {.nested = policy.nested.value};
  }
  return {kernel.landlock_abi, kernel.landlock_sockets};
}

bool shows_host_files(const Mount* mount) {
  return mount != nullptr &&
         (mount->kind == Mount::Kind::Host || mount->kind == Mount::Kind::Freeze ||
          mount->kind == Mount::Kind::Pin || mount->kind == Mount::Kind::Installable);
}

std::string plan_start_folder(const Policy& policy, const HostFacts& host, const Plan& plan) {
  const std::string& current = host.places.current;
  const Mount* here = mount_at(plan.mounts, current);
  const auto& first_mount = policy.fs.start_folder;
  if (shows_host_files(here) && (!first_mount || is_within_rule(policy, host, is_grant, current))) {
    return current;
  }
  if (first_mount) {
    const ResolvedPath& folder = host.start_folder;
    if (folder.kind == FileKind::File) return host.places.home;
    if (folder.kind == FileKind::Folder) return folder.path;
    throw Error(fmt::format("{}: the command would start in {}, which does not exist",
                            first_mount->origin.text(), first_mount->value),
                {{"create it", "mkdir -p " + shell_quote(first_mount->value)}});
  }
  const bool is_hidden = here != nullptr && here->kind == Mount::Kind::Hide;
  if (is_hidden || (can_be_project(host.places) && !policy.fs.project_replaced)) {
    throw Error(fmt::format("a deny rule covers the current folder, {}", current),
                {{"narrow the rule, or grant the folder", "--rw " + shell_quote(current)}});
  }
  return host.places.home;
}

std::vector<std::string> plan_command(const Policy& policy, const HostFacts& host, const Plan& plan,
                                      std::vector<std::string> command) {
  const bool shell_works =
      host.shell.kind == FileKind::File && shows_host_files(mount_at(plan.mounts, host.shell.path));
  if (policy.shell && !shell_works) {
    throw Error(fmt::format("{}: the shell {} is not a program that the sandbox can see",
                            policy.shell->origin.text(), policy.shell->value),
                {{"name one that it can", "shell: /bin/bash"},
                 {"or grant it", "--ro " + shell_quote(host.shell.path)}});
  }
  if (command.empty()) {
    if (policy.shell) return {policy.shell->value};
    return {shell_works ? host.environment.at("SHELL") : "/bin/sh"};
  }
  return policy.agent ? with_agent_arguments(*policy.agent, std::move(command)) : command;
}

void plan_network(const Policy& policy, const HostFacts& host, Plan& plan) {
  plan.network = {policy.network,   policy.secrets,        policy.publish,    policy.ask,
                  plan.environment, writable_grants(plan), host.once_writable};
  for (const NetworkRule& rule : policy.network.allow) {
    const NetworkRule* wider = overriding_rule(rule, policy.network);
    if (wider == nullptr) continue;
    plan.notices.push_back({fmt::format("{} ({}) allows every request, so \"{}\" has no effect",
                                        wider->text(), wider->origin.text(), describe(rule))});
    break;
  }
}

std::string describe_landlock(const Plan& plan, const KernelFacts& kernel) {
  if (plan.locks.landlock_abi > 0) return fmt::format("ABI {}", plan.locks.landlock_abi);
  if (plan.locks.nested) return "left out: it forbids the mounts that --nested permits";
  return kernel.landlock_abi == 0 ? "left out: this kernel lacks it"
                                  : "left out: ABI 1 breaks renames across folders";
}

void describe_process(const Policy& policy, const HostFacts& host, Plan& plan) {
  const auto add = [&](const char* rule, std::string subject, std::string mechanism,
                       const Origin& origin = {}) {
    plan.rows.push_back({"process", rule, std::move(subject), origin, std::move(mechanism)});
  };
  const std::string user = fmt::format("{} ({})", plan.identity.name, plan.identity.uid);
  if (plan.identity.mode == Identity::Mode::HostRoot) {
    add("user", user, "root's id without capabilities: a grant's file system has no id-mapping");
    plan.notices.push_back(
        {"a granted file system has no id-mapping, so the command keeps root's id on the host, "
         "without capabilities; root-only files are hidden in /etc, /usr/local/etc and atop /opt",
         true});
  } else {
    add("user", user,
        plan.identity.mode == Identity::Mode::Mapped ? "unprivileged on the host; id-mapped mounts"
                                                     : "user namespace");
  }
  add("start in", plan.start_folder, "chdir",
      plan.start_folder != host.places.current && policy.fs.start_folder
          ? policy.fs.start_folder->origin
          : Origin{});
  add("sees", "its own processes", "pid, ipc, uts and cgroup namespaces");
  add("privileges", "none", "no capabilities, no_new_privs");
  add("system calls", "an allow-list", "seccomp");
  add("host sockets", "only those granted",
      plan.locks.landlock_sockets ? "Landlock" : "the supervisor checks and makes each connection");
  add("Landlock", "repeats the grants", describe_landlock(plan, host.kernel));
  if (plan.trace) add("trace", "file accesses", "seccomp: each is recorded", policy.trace.origin);
  if (plan.locks.nested) {
    add("nested", "user namespaces and mounts", "permitted", policy.nested.origin);
    plan.notices.push_back(
        {"--nested is weaker: user namespaces and mounts are permitted, which "
         "opens more of the kernel, and Landlock is left out",
         true});
  }
}

void describe_the_rest(const Policy& policy, Plan& plan) {
  for (const auto& [name, text] : policy.written) {
    const PolicyKey& key = *find_key(name);
    if (key.rows == KeyRows::Plain) {
      plan.rows.push_back({"process", name, text.value, text.origin, std::string(key.summary)});
    }
  }
  for (NetworkRow& row : describe(plan.network)) {
    plan.rows.push_back({"network", std::move(row.rule), "", row.origin, std::move(row.mechanism)});
  }
  for (LimitRow& row : describe(plan.limits)) {
    plan.rows.push_back({"resources", std::move(row.key), std::move(row.value), row.origin,
                         std::move(row.mechanism)});
  }
}

void name_known_gaps(Plan& plan) {
  plan.known_gaps.emplace_back(
      "a denied or guarded file that the host replaces is open for an instant, until it is covered "
      "again");
}

}  // namespace

bool path_order(std::string_view left, std::string_view right) {
  const auto [one, other] = std::ranges::mismatch(left, right);
  if (other == right.end()) return false;
  if (one == left.end() || *one == '/') return true;
  return *other != '/' && *one < *other;
}

const Mount* mount_at(const std::vector<Mount>& mounts, std::string_view path) {
  for (; path.size() > 1; path = parent_of(path)) {
    const auto found = std::ranges::lower_bound(mounts, path, path_order, &Mount::path);
    if (found != mounts.end() && found->path == path) return &*found;
  }
  return nullptr;
}

void put_mount(Plan& plan, Mount mount) {
  const auto place = std::ranges::lower_bound(plan.mounts, mount.path, path_order, &Mount::path);
  if (place != plan.mounts.end() && place->path == mount.path) {
    *place = std::move(mount);
  } else {
    plan.mounts.insert(place, std::move(mount));
  }
}

std::vector<std::string> writable_grants(const Plan& plan) {
  std::vector<std::string> paths;
  for (const Mount& mount : plan.mounts) {
    if (mount.kind == Mount::Kind::Host && mount.writable) paths.push_back(mount.path);
  }
  return paths;
}

Plan compile(const Policy& policy, const HostFacts& host, std::vector<std::string> command) {
  Plan plan;
  plan.places = host.places;
  plan.platform = host.platform;
  plan.trace = policy.trace.value;
  for (const Remark& remark : policy.remarks) plan.notices.push_back({remark.text, remark.weakens});
  for (const std::string& text : host.notices) plan.notices.push_back({text});
  plan.left_behind = host.left_behind;
  if (policy.agent) plan.agent = policy.agent->profile;
  if (plan.platform == Platform::Macos) refuse_beyond_macos(policy);
  plan.identity = plan_identity(host);
  plan.locks = plan_locks(policy, host.kernel);
  choose_staged_folders(policy, host, plan);
  settle_claims(gather_claims(policy, host, plan), plan);
  plan_staging(policy, plan);
  plan_guard(policy, host, plan);
  plan_scan(policy, host, plan);
  plan.start_folder = plan_start_folder(policy, host, plan);
  plan.command = plan_command(policy, host, plan, std::move(command));
  plan_environment(policy, host, plan);
  plan_git_help(policy, host, plan);
  plan_sudo(policy, host, plan);
  plan_home_files(host, plan);
  plan_network(policy, host, plan);
  plan_setup(policy, host, plan);
  plan_packages(policy, plan);
  plan_agent(policy, host, plan);
  plan_audit(policy, plan);
  plan.limits =
      plan_limits(policy.resources, host.limits, plan.identity.mode == Identity::Mode::HostRoot);
  describe_the_rest(policy, plan);
  if (policy.repository) plan_repository(*policy.repository, plan);
  if (plan.platform == Platform::Linux) {
    describe_idle_macos_settings(policy, plan);
    describe_process(policy, host, plan);
    name_known_gaps(plan);
  }
  plan_gvisor(policy, host, plan);
  if (plan.platform == Platform::Macos) plan_seatbelt(policy, host, plan);
  return plan;
}

void provide(Plan& plan, const Provisions& provisions) {
  plan.seatbelt.proxy_port = provisions.proxy_port;
  for (const auto& [name, value] : provisions.environment) plan.environment[name] = value;
  for (const auto& [path, text] : provisions.files) {
    const Mount* around = mount_at(plan.mounts, path);
    if (around != nullptr && around->kind == Mount::Kind::Hide) continue;
    put_mount(plan, {Mount::Kind::Text, path, FileKind::File, false, text});
  }
}

}  // namespace corral
