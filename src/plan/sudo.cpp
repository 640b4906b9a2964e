#include "plan/sudo.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "host/system_parts.h"
#include "plan/plan.h"
#include "plan/system_files.h"

namespace corral::plan {
namespace {

// All but /usr and /opt are links to /usr on most hosts.
constexpr auto kProgramFolders =
    std::to_array<std::string_view>({"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt"});
constexpr auto kCopiedFolders = std::to_array<std::string_view>({"/etc", "/var", "/srv"});
constexpr auto kChangedByInstalls =
    std::to_array<std::string_view>({"/etc/passwd", "/etc/group", "/etc/nsswitch.conf"});

constexpr const char* kSudoHint = R"(#!/bin/sh
echo 'corral: sudo is off in this sandbox
  to install packages, for this project only, start it with:  corral --sudo ...
  or in corral.yaml:                                          sudo: true' >&2
exit 1
)";

void append_to_path(const policy::Policy& policy, const std::string& folder, std::string why,
                    Plan& plan) {
  plan.launch.command.search_path += ":" + folder;
  const auto path = plan.launch.command.environment.find("PATH");
  if (path == plan.launch.command.environment.end() || policy.env.set.contains("PATH")) return;
  path->second = plan.launch.command.search_path;
  plan.explanation.rows.push_back(
      {"env", "append", folder + " to PATH", policy::Origin{}, std::move(why)});
}

// NixOS has neither of sudo's folders on PATH.
void put_sudo_on_path(const policy::Policy& policy, Plan& plan) {
  const std::string folder(parent_of(host::kSudoProgram));
  const auto has_sudo = [&](std::string_view entry) {
    return entry == folder || entry == "/usr/bin";
  };
  if (std::ranges::none_of(split(plan.launch.command.search_path, ':'), has_sudo))
    append_to_path(policy, folder, "holds sudo", plan);
}

void add_sudo_hint(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  const std::string folder = host.sudo.host_has_program ? "/usr/bin" : "/run/corral/bin";
  plan.launch = with_provisions(std::move(plan.launch), {.files = {{folder + "/sudo", kSudoHint}}});
  if (!host.sudo.host_has_program)
    append_to_path(policy, folder, "holds a sudo that says how to turn it on", plan);
}

void refuse_overridden_layers(const policy::Policy& policy, const Plan& plan) {
  for (const std::string path : {"/usr", "/etc", "/var"}) {
    const Mount* mount = mount_at(plan.launch.mounts, path);
    if (mount != nullptr && mount->kind == Mount::Kind::Installable && mount->writable) continue;
    const auto rule = std::ranges::find(policy.fs.rules, path, &policy::FileRule::path);
    throw policy::error_at(
        rule == policy.fs.rules.end() ? policy.sudo.origin : rule->origin,
        fmt::format("a rule for {0} keeps sudo from installing in a layer on {0}", path),
        {{"fix", "leave that rule out: sudo never changes the host's " + path}});
  }
}

// The host's changes beneath a layer raise no event, so nothing could be covered as it appears.
// And where the command could not write without sudo, it could now make the file first.
void refuse_late_covers(const policy::Policy& policy, const host::HostFacts& host,
                        const Plan& plan) {
  for (std::size_t index = 0; index < policy.fs.rules.size(); ++index) {
    const policy::FileRule& rule = policy.fs.rules[index];
    for (const ResolvedPath& where : host.rule_paths[index]) {
      if (rule.access < policy::Access::DenyWrite || where.kind != FileKind::Missing) continue;
      const Mount* around = mount_at(plan.launch.mounts, parent_of(where.path));
      if (around == nullptr) continue;
      const bool is_lost = rule.access == policy::Access::DenyWrite
                               ? around->kind == Mount::Kind::Installable
                               : lies_on_host(where.path) && around->kind != Mount::Kind::Host &&
                                     around->kind != Mount::Kind::Home &&
                                     around->kind != Mount::Kind::Hide;
      if (!is_lost) continue;
      throw policy::error_at(
          rule.origin, where.path + " does not exist, and with sudo it cannot be denied later",
          {{"fix", "create it on the host, or deny a folder around it"}});
    }
  }
}

// Whether the overlay of a system folder shows at the path, and can be written there.
std::optional<bool> overlay_is_writable_at(const LaunchSpec& spec, std::string_view path) {
  bool is_frozen = false;
  const Mount* around = mount_at(spec.mounts, path);
  for (; around != nullptr && around->kind == Mount::Kind::Freeze;
       around = mount_at(spec.mounts, parent_of(around->path))) {
    is_frozen = true;
  }
  if (around == nullptr || around->kind != Mount::Kind::Installable) return std::nullopt;
  return around->writable && !is_frozen;
}

// After the rules are settled, so that a part has the rights of the folder around it.
void mount_system_parts(const host::HostFacts& host, LaunchSpec& spec) {
  const std::vector<std::string>& points = host.sudo.mount_points;
  for (const host::KnownPath& known : host.known) {
    const std::string& path = known.where.path;
    if (known.role != host::KnownPath::Role::System || !lies_on_host(parent_of(path)) ||
        !host::is_split(parent_of(path), points)) {
      continue;
    }
    const std::optional<bool> writable = overlay_is_writable_at(spec, path);
    if (!writable) continue;
    put_mount(spec, host::is_fixed_part(path, points)
                        ? Mount{Mount::Kind::Host, path}
                        : Mount{Mount::Kind::Installable, path, FileKind::Folder, *writable});
  }
}

}  // namespace

SudoSpec::Installs fate_of_installs(const policy::Policy& policy) {
  if (policy.isolation.value == policy::Isolation::Strict) return SudoSpec::Installs::Unseen;
  return policy.workspace.value == policy::Workspace::Review ? SudoSpec::Installs::Borrowed
                                                             : SudoSpec::Installs::Kept;
}

bool lies_on_host(std::string_view path) {
  return std::ranges::any_of(kProgramFolders,
                             [&](std::string_view folder) { return is_within(path, folder); });
}

bool is_settled_by_copy(const host::KnownPath& known) {
  const std::string& path = known.where.path;
  if (known.role == host::KnownPath::Role::SystemText)
    return std::ranges::count(kChangedByInstalls, path) > 0;
  return (known.role == host::KnownPath::Role::SystemCopy ||
          known.role == host::KnownPath::Role::RootOnly) &&
         is_within(path, "/etc");
}

std::vector<std::string> installable_folders(const policy::Policy& policy,
                                             const host::HostFacts& host) {
  if (host.platform != host::Platform::Linux) {
    throw policy::error_at(policy.sudo.origin, "sudo needs Linux's overlay mounts",
                           {{"fix", "leave it out, and install packages on the host"}});
  }
  if (policy.image) return {};
  std::vector<std::string> folders(kCopiedFolders.begin(), kCopiedFolders.end());
  for (const host::KnownPath& known : host.known) {
    const std::string& path = known.where.path;
    if (known.role == host::KnownPath::Role::System &&
        std::ranges::count(known.where.links, "/usr/local", &Link::path) > 0) {
      throw policy::error_at(
          policy.sudo.origin,
          "sudo is put in /usr/local, which would hide what the host has behind that link",
          {{"fix", "leave sudo out, and install packages on the host"}});
    }
    if (known.role != host::KnownPath::Role::System || !known.where.links.empty() ||
        std::ranges::count(kProgramFolders, path) == 0) {
      continue;
    }
    if (path != "/opt" || !host::is_split(path, host.sudo.mount_points)) folders.push_back(path);
  }
  return folders;
}

void plan_sudo(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  if (!policy.sudo.value) {
    if (host.platform == host::Platform::Linux) add_sudo_hint(policy, host, plan);
    return;
  }
  if (!policy.image) {
    refuse_overridden_layers(policy, plan);
    refuse_late_covers(policy, host, plan);
    mount_system_parts(host, plan.launch);
  }
  put_sudo_on_path(policy, plan);
  SudoSpec sudo{fate_of_installs(policy), join_path(resolved_state(host), kSharedSystemFolder),
                join_path(resolved_project_state(host), kInstallsFolder)};
  // Installs fit only the system that they were made on.
  if (plan.launch.image)
    sudo.installs_folder += "/" + std::string(name_of(parent_of(*plan.launch.image)));
  for (const std::string_view path : kChangedByInstalls) {
    if (auto text = system_text(path, host, plan.launch.identity))
      sudo.own_files.emplace(path, *text);
  }
  plan.explanation.rows.push_back(
      {"process", "sudo",
       sudo.installs == SudoSpec::Installs::Kept ? "installs stay with the project"
                                                 : "installs go with the run",
       policy.sudo.origin, "only a look of root: no id or capability is gained"});
  plan.launch.sudo = std::move(sudo);
}

}  // namespace corral::plan
