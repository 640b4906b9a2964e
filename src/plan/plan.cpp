#include "plan/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "host/image_facts.h"
#include "host/rule_paths.h"
#include "plan/agent.h"
#include "plan/bridges.h"
#include "plan/containers.h"
#include "plan/environment.h"
#include "plan/floor.h"
#include "plan/git_help.h"
#include "plan/image.h"
#include "plan/mounts.h"
#include "plan/packages.h"
#include "plan/repository.h"
#include "plan/seatbelt/plan.h"
#include "plan/setup.h"
#include "plan/system_files.h"
#include "policy/key.h"

namespace corral::plan {
namespace {

constexpr uid_t kStandInForRoot = 65532;  // by convention "nonroot"
constexpr int kFirstLandlockWithRenames = 2;

Identity plan_identity(const host::HostFacts& host) {
  const host::Account& account = host.account;
  if (account.uid != 0 || host.platform == host::Platform::Macos)
    return {Identity::Mode::Same, account.uid, account.gid, account.name};
  return {host.kernel.id_mapping ? Identity::Mode::Mapped : Identity::Mode::HostRoot,
          kStandInForRoot, kStandInForRoot, "corral"};
}

Locks plan_locks(const policy::Policy& policy, const host::KernelFacts& kernel) {
  if (policy.runtime.value == policy::Runtime::Gvisor) return {.holds_gvisor = true};
  if (policy.nested.value || kernel.landlock_abi < kFirstLandlockWithRenames) {
    return {.nested = policy.nested.value,
            .may_mount = policy.nested.value,
            .has_other_listener = kernel.has_other_listener};
  }
  return {.landlock_abi = kernel.landlock_abi,
          .landlock_sockets = kernel.landlock_sockets,
          .has_other_listener = kernel.has_other_listener};
}

void plan_without_sockets(const policy::Policy& policy, Plan& plan) {
  const std::string cause = "another program supervises system calls here";
  if (!policy.sockets.empty()) {
    throw policy::error_at(policy.sockets.front().origin,
                           cause + ", so corral cannot tell one Unix socket from another",
                           {{"under WSL, in .wslconfig", "networkingMode=nat, then wsl --shutdown"},
                            {"or use a port", "--allow localhost:PORT"}});
  }
  plan.explanation.rows.push_back({"process",
                                   "host sockets",
                                   "none, and none of its own",
                                   {},
                                   "seccomp: only connected pairs"});
  plan.explanation.notices.push_back(
      {cause + ", so the command can make no Unix socket; corral doctor has the fix"});
}

void do_without_preloads(Plan& plan) {
  plan.launch.locks.preloads = false;
  plan.explanation.notices.push_back(
      {"corral's help for git does not load with this image's C library, so guarded files such as "
       ".git/config are read-only"});
}

bool shows_host_files(const Mount* mount) {
  return mount != nullptr &&
         (mount->kind == Mount::Kind::Host || mount->kind == Mount::Kind::Freeze ||
          mount->kind == Mount::Kind::Pin || mount->kind == Mount::Kind::Installable);
}

// A deny glob takes the whole of a folder whose names it cannot learn.
void refuse_unlisted_folder(const host::HostFacts& host, const std::string& current) {
  for (const std::vector<ResolvedPath>& paths : host.rule_paths) {
    for (const ResolvedPath& found : paths) {
      if (!found.blocked || !is_within(current, found.path)) continue;
      throw Error(fmt::format("cannot list {} to find what a deny rule names there", found.path),
                  {{"if it is yours", "chmod u+rx " + shell_quote(found.path)}});
    }
  }
}

std::string plan_start_folder(const policy::Policy& policy, const host::HostFacts& host,
                              const Plan& plan) {
  const std::string& current = host.locations.current;
  const Mount* here = mount_at(plan.launch.mounts, current);
  const auto& first_mount = policy.fs.start_folder;
  if (shows_host_files(here) &&
      (!first_mount || host::is_within_rule(policy, host, host::is_grant, current))) {
    return current;
  }
  if (first_mount) {
    const ResolvedPath& folder = host.start_folder;
    if (folder.kind == FileKind::File) return host.locations.home;
    if (folder.kind == FileKind::Folder) return folder.path;
    throw Error(fmt::format("{}: the command would start in {}, which does not exist",
                            first_mount->origin.text(), first_mount->value),
                {{"create it", "mkdir -p " + shell_quote(first_mount->value)}});
  }
  const bool is_hidden = here != nullptr && here->kind == Mount::Kind::Hide;
  if (is_hidden || (host::can_be_project(host.locations) && !policy.fs.project_replaced)) {
    refuse_unlisted_folder(host, current);
    throw Error(fmt::format("a deny rule covers the current folder, {}", current),
                {{"narrow the rule, or grant the folder", "--rw " + shell_quote(current)}});
  }
  return host.locations.home;
}

std::vector<std::string> plan_command(const policy::Policy& policy, const host::HostFacts& host,
                                      const Plan& plan, std::vector<std::string> command) {
  if (policy.image && !policy.stored_image) return {"/bin/sh"};  // such a plan is never launched
  const bool shell_works =
      host.shell.kind == FileKind::File &&
      (policy.image || shows_host_files(mount_at(plan.launch.mounts, host.shell.path)));
  if (policy.shell && !shell_works) {
    throw Error(fmt::format("{}: the shell {} is not a program that the sandbox can see",
                            policy.shell->origin.text(), policy.shell->value),
                {{"name one that it can", "shell: /bin/bash"},
                 {"or grant it", "--ro " + shell_quote(host.shell.path)}});
  }
  if (command.empty()) {
    if (policy.shell) return {policy.shell->value};
    if (policy.image) return {host.shell.path};
    return {shell_works ? host.environment.at("SHELL") : "/bin/sh"};
  }
  return policy.agent ? with_agent_arguments(*policy.agent, std::move(command)) : command;
}

void plan_network(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  plan.network = {policy.network,
                  policy.secrets,
                  policy.publish,
                  policy.ask,
                  plan.launch.command.environment,
                  writable_grants(plan.launch),
                  host.once_writable};
  plan.network.agent = plan.run.agent;
  const Invocation& invocation = plan.run.invocation;
  plan.network.presets_may_come =
      policy.agent || !invocation.name.empty() || invocation.is_detached;
  for (const policy::NetworkRule& rule : policy.network.allow) {
    const policy::NetworkRule* wider = overriding_rule(rule, policy.network);
    if (wider == nullptr) continue;
    plan.explanation.notices.push_back(
        {fmt::format("{} ({}) allows every request, so \"{}\" has no effect", wider->text(),
                     wider->origin.text(), describe(rule))});
    break;
  }
}

std::string describe_landlock(const Plan& plan, const host::KernelFacts& kernel) {
  if (plan.launch.locks.landlock_abi > 0)
    return fmt::format("ABI {}", plan.launch.locks.landlock_abi);
  if (plan.launch.locks.nested) return "left out: it forbids the mounts that --nested permits";
  return kernel.landlock_abi == 0 ? "left out: this kernel lacks it"
                                  : "left out: ABI 1 breaks renames across folders";
}

void describe_process(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  const auto add = [&](const char* rule, std::string subject, std::string mechanism,
                       const policy::Origin& origin = {}) {
    plan.explanation.rows.push_back(
        {"process", rule, std::move(subject), origin, std::move(mechanism)});
  };
  const std::string user =
      fmt::format("{} ({})", plan.launch.identity.name, plan.launch.identity.uid);
  if (plan.launch.identity.mode == Identity::Mode::HostRoot) {
    add("user", user, "root's id without capabilities: a grant's file system has no id-mapping");
    plan.explanation.notices.push_back(
        {"a granted file system has no id-mapping, so the command keeps root's id on the host, "
         "without capabilities; root-only files are hidden in /etc, /usr/local/etc and atop /opt",
         true});
  } else {
    add("user", user,
        plan.launch.identity.mode == Identity::Mode::Mapped
            ? "unprivileged on the host; id-mapped mounts"
            : "user namespace");
  }
  add("start in", plan.launch.command.start_folder, "chdir",
      plan.launch.command.start_folder != host.locations.current && policy.fs.start_folder
          ? policy.fs.start_folder->origin
          : policy::Origin{});
  add("sees", "its own processes", "pid, ipc, uts and cgroup namespaces");
  add("privileges", "none", "no capabilities, no_new_privs");
  add("system calls", "an allow-list", "seccomp");
  if (plan.launch.locks.bars_sockets()) {
    plan_without_sockets(policy, plan);
  } else {
    add("host sockets", "only those granted",
        plan.launch.locks.landlock_sockets ? "Landlock"
                                           : "the supervisor checks and makes each connection");
  }
  add("Landlock", "repeats the grants", describe_landlock(plan, host.kernel));
  if (plan.launch.trace)
    add("trace", "file accesses", "seccomp: each is recorded", policy.trace.origin);
  if (plan.launch.locks.nested) {
    const char* what =
        plan.launch.locks.may_mount ? "user namespaces and mounts" : "user namespaces";
    add("nested", what, "permitted", policy.nested.origin);
    plan.explanation.notices.push_back(
        {fmt::format("--nested is weaker: {} are permitted, which opens more of the kernel, and "
                     "Landlock is left out",
                     what),
         true});
  }
}

void describe_the_rest(const policy::Policy& policy, Plan& plan) {
  for (const auto& [name, text] : policy.written) {
    const policy::PolicyKey& key = *policy::find_key(name);
    if (key.rows == policy::KeyRows::Plain) {
      plan.explanation.rows.push_back(
          {"process", name, text.value, text.origin, std::string(key.summary)});
    }
  }
  for (NetworkRow& row : describe(plan.network)) {
    plan.explanation.rows.push_back(
        {"network", std::move(row.rule), "", row.origin, std::move(row.mechanism)});
  }
  for (LimitRow& row : describe(plan.launch.limits)) {
    plan.explanation.rows.push_back({"resources", std::move(row.key), std::move(row.value),
                                     row.origin, std::move(row.mechanism)});
  }
}

NamedGrants find_named_grants(const std::vector<Row>& rows) {
  NamedGrants named;
  for (const Row& row : rows) {
    if (row.area != "fs" || row.origin.layer == policy::Origin::Layer::Default) continue;
    if (row.rule == "rw" || row.rule == "ro") named.all.insert(row.subject);
    if (row.rule != "ro" && row.rule != "deny-write") continue;
    named.read_only.insert(row.paths.begin(), row.paths.end());
    // A grant within another has no mount of its own.
    if (row.paths.empty()) named.read_only.insert(row.subject);
  }
  return named;
}

void name_known_gaps(Plan& plan) {
  plan.explanation.known_gaps.emplace_back(
      "a denied or guarded file that the host replaces is open for an instant, until it is covered "
      "again");
}

}  // namespace

Plan compile(const policy::Policy& policy, const host::HostFacts& host,
             std::vector<std::string> command, const Invocation& invocation) {
  Plan plan;
  plan.locations = plan.launch.locations = host.locations;
  plan.run.invocation = invocation;
  plan.platform = host.platform;
  plan.launch.trace = policy.trace.value;
  for (const policy::Remark& remark : policy.remarks)
    plan.explanation.notices.push_back({remark.text, remark.weakens});
  for (const std::string& text : host.notices) plan.explanation.notices.push_back({text});
  plan.explanation.left_behind = host.left_behind;
  if (policy.agent) plan.run.agent = policy.agent->profile;
  if (plan.platform == host::Platform::Macos) refuse_beyond_macos(policy);
  refuse_images_under_gvisor(policy);
  plan.launch.identity = plan_identity(host);
  plan.launch.locks = plan_locks(policy, host.kernel);
  if (policy.stored_image && host.image && !host.image->loads_git_help) do_without_preloads(plan);
  choose_staged_folders(policy, host, plan);
  settle_path_rules(keep_to_floor(gather_path_rules(policy, host, plan), policy, host), plan);
  // A glob that matches nothing yet gets its covers during the run.
  for (const policy::FileRule& rule : policy.fs.rules) {
    if (!rule.glob.empty() && !host::is_grant(rule)) forbid_mounts(rule.path, rule.origin, plan);
  }
  plan_image_mounts(policy, host, plan);
  plan_staging(policy, plan);
  plan_guard(policy, host, plan);
  plan_scan(policy, host, plan);
  plan.launch.command.start_folder = plan_start_folder(policy, host, plan);
  plan.launch.command.words = plan_command(policy, host, plan, std::move(command));
  plan_environment(policy, host, plan);
  plan_image_environment(policy, host, plan);
  plan_git_help(policy, host, plan);
  plan_containers(policy, host, plan);
  plan_sudo(policy, host, plan);
  plan_inner_launcher(policy, host, plan);
  plan_bridges(policy, host, plan);
  plan_home_files(host, plan);
  plan_network(policy, host, plan);
  plan_setup(policy, host, plan);
  plan_packages(policy, plan);
  plan_agent(policy, host, plan);
  plan_image_set_up(policy, plan);
  plan_audit(policy, plan);
  plan.launch.limits =
      plan_limits(policy.resources, host.limits,
                  plan.launch.identity.mode == Identity::Mode::HostRoot || plan.launch.engine);
  describe_the_rest(policy, plan);
  plan_floor(policy, host, plan);
  if (policy.repository) plan_repository(*policy.repository, plan);
  if (plan.platform == host::Platform::Linux) {
    describe_idle_macos_settings(policy, plan);
    describe_process(policy, host, plan);
    name_known_gaps(plan);
  }
  plan_gvisor(policy, host, plan);
  if (plan.platform == host::Platform::Macos) plan_seatbelt(policy, host, plan);
  plan.launch.named_grants = find_named_grants(plan.explanation.rows);
  plan.launch.leads_out = plan.network.leads_out();
  plan.launch.seatbelt.may_use_proxy = !plan.network.rules.closed;
  plan.launch.covers_new_files = covers_new_files(plan.workspace.scan);
  return plan;
}

Plan with_placeholders(Plan plan, const host::Environment& placeholders) {
  for (host::Environment* variables : {&plan.launch.command.environment, &plan.network.passed}) {
    for (const auto& [name, text] : placeholders) {
      // Assigning would leave the rest of a longer value behind.
      if (variables->erase(name) > 0) variables->emplace(name, text);
    }
  }
  return plan;
}

LaunchSpec with_provisions(LaunchSpec spec, Provisions provisions) {
  spec.seatbelt.proxy_port = provisions.proxy_port;
  for (const auto& [name, value] : provisions.environment) spec.command.environment[name] = value;
  for (auto& [path, text] : provisions.files) {
    const Mount* around = mount_at(spec.mounts, path);
    if (around != nullptr && around->kind == Mount::Kind::Hide) continue;
    put_mount(spec, {Mount::Kind::Text, path, FileKind::File, false, std::move(text)});
  }
  return spec;
}

}  // namespace corral::plan
