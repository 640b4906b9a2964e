#include "plan/guard.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "host/rule_paths.h"
#include "plan/git_help.h"
#include "plan/path_rules.h"
#include "plan/plan.h"

namespace corral::plan {
namespace {

bool is_writable_on_host(const Mount* mount) {
  return mount != nullptr &&
         ((mount->kind == Mount::Kind::Host && mount->writable) ||
          (mount->kind == Mount::Kind::Pin && mount->shape == FileKind::Folder));
}

// Under --review the project and its git folder are staged, and `corral apply` guards them.
bool is_staged_path(const policy::Policy& policy, const host::HostFacts& host,
                    std::string_view path) {
  return policy.workspace.value == policy::Workspace::Review &&
         (is_within(path, host.locations.project) ||
          std::ranges::any_of(host.known, [&](const host::KnownPath& known) {
            return known.role == host::KnownPath::Role::Repository &&
                   is_within(path, known.where.path);
          }));
}

GuardSpec::Reach reach_under(const std::string& folder, const host::Locations& locations) {
  host::Locations as_project = locations;
  as_project.project = folder;
  if (!host::can_be_project(as_project)) return GuardSpec::Reach::Top;
  const bool is_project = is_within(folder, locations.project) && host::can_be_project(locations);
  return is_project ? GuardSpec::Reach::Everything : GuardSpec::Reach::Repositories;
}

void find_guard_roots(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  const auto add = [&](const std::string& folder) {
    if (is_writable_on_host(mount_at(plan.launch.mounts, folder)) &&
        !is_staged_path(policy, host, folder)) {
      plan.workspace.guard.roots.emplace(folder, reach_under(folder, host.locations));
    }
  };
  add(host.locations.project);
  for (const Mount& mount : plan.launch.mounts) {
    if (mount.kind == Mount::Kind::Host && mount.shape == FileKind::Folder) add(mount.path);
  }
  // A grant needs no mount within one that holds the home, which is swept only at its top.
  for (const ResolvedPath& where : host::paths_of_rules(policy, host, host::is_exact_write_grant)) {
    const auto sweeps_it = [&](const auto& root) {
      return root.second != GuardSpec::Reach::Top && is_within(where.path, root.first);
    };
    if (where.kind == FileKind::Folder &&
        std::ranges::none_of(plan.workspace.guard.roots, sweeps_it)) {
      add(where.path);
    }
  }
}

// A cover vouches for a path only if it was there from the start, and its folder cannot be moved.
std::optional<GuardSpec::Area> area_under(const Mount& mount, const LaunchSpec& spec) {
  if (is_writable_on_host(&mount)) {
    return mount.is_cover() ? std::nullopt : std::optional(GuardSpec::Area::Open);
  }
  const Mount* around = mount_at(spec.mounts, parent_of(mount.path));
  const bool can_move = is_writable_on_host(around) && around->path != parent_of(mount.path);
  if (mount.shape == FileKind::Missing || can_move) return std::nullopt;
  const bool shows_host = mount.kind == Mount::Kind::Host || mount.kind == Mount::Kind::Freeze ||
                          mount.kind == Mount::Kind::Pin;
  return shows_host ? GuardSpec::Area::Fixed : GuardSpec::Area::Absent;
}

bool is_under_root(const GuardSpec& guard, std::string_view path) {
  return std::ranges::any_of(guard.roots,
                             [&](const auto& root) { return is_within(path, root.first); });
}

// Without mounts a config is read-only itself, and the guard writes it for the command.
bool takes_changes(const GuardSpec& guard, const LaunchSpec& spec, const std::string& path) {
  const Mount* mount = mount_at(spec.mounts, path);
  if (guard.has_copies) return is_writable_on_host(mount);
  return mount != nullptr && mount->kind == Mount::Kind::Freeze && is_under_root(guard, path) &&
         is_writable_on_host(mount_at(spec.mounts, parent_of(path)));
}

void keep_covered(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  GuardSpec& guard = plan.workspace.guard;
  for (const std::string& log : host.head_logs) {
    if (guard.has_copies) guard.covered.push_back({log, GuardSpec::Covered::Kind::Reflog});
  }
  std::ranges::stable_sort(guard.covered, path_order, &GuardSpec::Covered::path);
  std::string last;
  std::erase_if(guard.covered, [&](const GuardSpec::Covered& covered) {
    const bool is_needless = (!last.empty() && is_within(covered.path, last)) ||
                             !takes_changes(guard, plan.launch, covered.path) ||
                             is_staged_path(policy, host, covered.path);
    if (is_needless) return true;
    if (!is_under_root(guard, covered.path)) {
      if (covered.kind == GuardSpec::Covered::Kind::Reflog) return true;
      throw Error("cannot guard " + covered.path,
                  {{"make it read-only", "--ro " + shell_quote(covered.path)}});
    }
    last = covered.path;
    return false;
  });
}

void describe_guard(Plan& plan) {
  constexpr std::array<const char*, 3> kSwept = {"at the top", "at the top, and git's at any depth",
                                                 "at any depth"};
  const policy::Origin origin{policy::Origin::Layer::Default, "guarded"};
  for (const auto& [folder, reach] : plan.workspace.guard.roots) {
    plan.explanation.rows.push_back(
        {"fs", "sweep", folder, origin,
         std::string("holds planted files ") + kSwept.at(static_cast<std::size_t>(reach))});
  }
  for (const GuardSpec::Covered& covered : plan.workspace.guard.covered) {
    if (covered.kind == GuardSpec::Covered::Kind::Reflog) continue;
    plan.explanation.rows.push_back(
        {"fs", "guard", covered.path, origin,
         plan.workspace.guard.has_copies
             ? "a private copy; changes wait for you"
             : "git asks corral to save it; risky changes wait for you"});
  }
  plan.explanation.known_gaps.emplace_back(
      "a guarded file that is new, or below the top of a writable folder, is on the host from when "
      "it is written until corral sees it; --review closes this window");
}

// The guard puts its script there. A login shell finds it again by the variable.
void help_git_by_script(LaunchSpec& spec, const std::string& shared) {
  if (shared.find(':') != std::string::npos) return;  // PATH cannot name it
  put_mount(spec, {Mount::Kind::Host, shared, FileKind::Folder, true});
  const std::string programs = shared + "/bin";
  spec.command.search_path.insert(0, programs + ":");
  host::Environment& environment = spec.command.environment;
  if (environment.contains("PATH")) environment["PATH"].insert(0, programs + ":");
  environment["CORRAL_GIT_HELP"] = programs;
}

}  // namespace

void plan_guard(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  GuardSpec& guard = plan.workspace.guard;
  find_guard_roots(policy, host, plan);
  guard.has_firm_covers = !plan.launch.locks.may_mount;
  guard.has_copies = !guard.roots.empty() && plan.platform == host::Platform::Linux &&
                     !plan.launch.locks.holds_gvisor && plan.launch.locks.preloads;
  keep_covered(policy, host, plan);
  if (guard.roots.empty()) return;
  for (const Mount& mount : plan.launch.mounts) {
    if (!is_under_root(guard, mount.path)) continue;
    const auto area = is_staged_path(policy, host, mount.path) ? GuardSpec::Area::Absent
                                                               : area_under(mount, plan.launch);
    if (area) guard.areas.emplace(mount.path, *area);
  }
  for (const auto& [folder, reach] : guard.roots) guard.areas[folder] = GuardSpec::Area::Open;
  for (const ResolvedPath& where : host::paths_of_rules(policy, host, host::is_exact_write_grant)) {
    guard.lifted.push_back(where.path);
  }
  guard.followed = host.git.includes;
  guard.hook_folders = host.git.hook_folders;
  guard.home = host.locations.home;
  const auto state =
      std::ranges::find(host.known, host::KnownPath::Role::OwnState, &host::KnownPath::role);
  guard.state = state == host.known.end() ? host.locations.state : state->where.path;
  for (const policy::FileRule& rule : policy.fs.rules) {
    if (rule.access == policy::Access::Deny && !rule.glob.empty())
      guard.denied.push_back({rule.path, rule.glob});
  }
  describe_guard(plan);
}

bool mask_git_config(Plan& plan, const std::string& path) {
  GuardSpec& guard = plan.workspace.guard;
  if (!guard.has_copies || !is_under_root(guard, path) ||
      staged_around(plan.launch, path) != nullptr ||
      !is_writable_on_host(mount_at(plan.launch.mounts, path))) {
    return false;
  }
  std::erase_if(guard.covered, [&](const GuardSpec::Covered& it) { return it.path == path; });
  const auto is_around = [&](const GuardSpec::Covered& it) { return is_within(path, it.path); };
  if (std::ranges::any_of(guard.covered, is_around)) return false;
  guard.covered.push_back({path, GuardSpec::Covered::Kind::GitConfig, true});
  return true;
}

GuardSpec guard_under_covers(GuardSpec guard, const LaunchSpec& spec) {
  std::erase_if(guard.covered, [&](const GuardSpec::Covered& covered) {
    return !takes_changes(guard, spec, covered.path);
  });
  for (const Mount& mount : spec.mounts) {
    if (mount.kind != Mount::Kind::Hide && mount.kind != Mount::Kind::Text) continue;
    const auto is_around = [&](const GuardSpec::Covered& it) {
      return is_within(mount.path, it.path);
    };
    const bool may_be_diverted =
        mount.shape == FileKind::Missing || mount.kind == Mount::Kind::Text;
    const bool is_in_copy = std::ranges::any_of(guard.covered, is_around);
    if (is_in_copy || (may_be_diverted && is_under_root(guard, mount.path))) {
      guard.denied.push_back({mount.path});
    }
    if (is_in_copy && mount.shape == FileKind::File) {
      guard.stand_ins[mount.path] =
          mount.kind == Mount::Kind::Text ? std::optional(mount.source) : std::nullopt;
    }
    // The scan's covers come after the plan, and the host may edit what is under them.
    if (const auto area = area_under(mount, spec); area && is_under_root(guard, mount.path)) {
      guard.areas.emplace(mount.path, *area);
    }
  }
  return guard;
}

LaunchSpec with_guard_mounts(LaunchSpec spec, const GuardSpec& guard, const std::string& shared,
                             const std::string& links) {
  if (!guard.has_copies) {
    if (!guard.covered.empty()) help_git_by_script(spec, shared);
    return spec;
  }
  put_mount(spec, {Mount::Kind::Host, kGuardFolder, FileKind::Folder, true, shared, true});
  put_mount(spec, {Mount::Kind::Host, kLinkedCopies, FileKind::Folder, true, links, true});
  put_mount(spec, {Mount::Kind::Link, guard.links_folder(), FileKind::Link, false, kLinkedCopies});
  return spec;
}

}  // namespace corral::plan
