#include "plan/guard.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/path.h"
#include "plan/claims.h"
#include "plan/plan.h"
#include "plan/rule_paths.h"

namespace corral {
namespace {

bool is_writable_on_host(const Mount* mount) {
  return mount != nullptr &&
         ((mount->kind == Mount::Kind::Host && mount->writable) ||
          (mount->kind == Mount::Kind::Pin && mount->shape == FileKind::Folder));
}

// Under --review the project and its git folder are staged, and `corral apply` guards them.
bool is_staged_path(const Policy& policy, const HostFacts& host, std::string_view path) {
  return policy.workspace.value == Workspace::Review &&
         (is_within(path, host.places.project) ||
          std::ranges::any_of(host.known, [&](const KnownPath& known) {
            return known.role == KnownPath::Role::Repository && is_within(path, known.where.path);
          }));
}

GuardPlan::Reach reach_under(const std::string& folder, const Places& places) {
  Places as_project = places;
  as_project.project = folder;
  if (!can_be_project(as_project)) return GuardPlan::Reach::Top;
  const bool is_project = is_within(folder, places.project) && can_be_project(places);
  return is_project ? GuardPlan::Reach::Everything : GuardPlan::Reach::Repositories;
}

void find_guard_roots(const Policy& policy, const HostFacts& host, Plan& plan) {
  const auto add = [&](const std::string& folder) {
    if (is_writable_on_host(mount_at(plan.mounts, folder)) &&
        !is_staged_path(policy, host, folder)) {
      plan.guard.roots.emplace(folder, reach_under(folder, host.places));
    }
  };
  add(host.places.project);
  for (const Mount& mount : plan.mounts) {
    if (mount.kind == Mount::Kind::Host && mount.shape == FileKind::Folder) add(mount.path);
  }
  // A grant needs no mount within one that holds the home, which is swept only at its top.
  for (const ResolvedPath& where : paths_of_rules(policy, host, is_exact_write_grant)) {
    const auto sweeps_it = [&](const auto& root) {
      return root.second != GuardPlan::Reach::Top && is_within(where.path, root.first);
    };
    if (where.kind == FileKind::Folder && std::ranges::none_of(plan.guard.roots, sweeps_it)) {
      add(where.path);
    }
  }
}

// A cover vouches for a path only if it was there from the start, and its folder cannot be moved.
std::optional<GuardPlan::Area> area_under(const Mount& mount, const Plan& plan) {
  if (is_writable_on_host(&mount)) {
    return mount.is_cover() ? std::nullopt : std::optional(GuardPlan::Area::Open);
  }
  const Mount* around = mount_at(plan.mounts, parent_of(mount.path));
  const bool can_move = is_writable_on_host(around) && around->path != parent_of(mount.path);
  if (mount.shape == FileKind::Missing || can_move) return std::nullopt;
  const bool shows_host = mount.kind == Mount::Kind::Host || mount.kind == Mount::Kind::Freeze ||
                          mount.kind == Mount::Kind::Pin;
  return shows_host ? GuardPlan::Area::Fixed : GuardPlan::Area::Absent;
}

bool is_under_root(const GuardPlan& guard, std::string_view path) {
  return std::ranges::any_of(guard.roots,
                             [&](const auto& root) { return is_within(path, root.first); });
}

// A rule of the user's that makes a config read-only is meant to the letter.
void find_vetted_configs(const Policy& policy, const HostFacts& host, Plan& plan) {
  const RuleTest forbids_writing = [](const FileRule& rule) { return !is_write_grant(rule); };
  for (const KnownPath& known : host.known) {
    const std::string& path = known.where.path;
    if (known.role != KnownPath::Role::GitConfig || known.where.kind != FileKind::File) continue;
    const Mount* cover = mount_at(plan.mounts, path);
    if (cover != nullptr && cover->path == path && cover->kind == Mount::Kind::Freeze &&
        is_writable_on_host(mount_at(plan.mounts, parent_of(path))) &&
        is_under_root(plan.guard, path) && !is_staged_path(policy, host, path) &&
        !is_named_by_rule(policy, host, forbids_writing, path)) {
      plan.guard.vetted_configs.push_back(path);
    }
  }
}

void describe_guard(Plan& plan) {
  constexpr std::array<const char*, 3> kSwept = {"at the top", "at the top, and git's at any depth",
                                                 "at any depth"};
  const Origin origin{Origin::Layer::Default, "guarded"};
  for (const auto& [folder, reach] : plan.guard.roots) {
    plan.rows.push_back(
        {"fs", "sweep", folder, origin,
         std::string("holds planted files ") + kSwept.at(static_cast<std::size_t>(reach))});
  }
  for (const std::string& config : plan.guard.vetted_configs) {
    plan.rows.push_back({"fs", "vet", config, origin, "the supervisor saves harmless settings"});
  }
  plan.known_gaps.emplace_back(
      "a guarded file that is new, or below the top of a writable folder, is on the host from when "
      "it is written until corral sees it (git's config, hooks and redirections) or the run ends "
      "(the rest); --review closes this window");
}

}  // namespace

void plan_guard(const Policy& policy, const HostFacts& host, Plan& plan) {
  GuardPlan& guard = plan.guard;
  find_guard_roots(policy, host, plan);
  if (guard.roots.empty()) return;
  for (const Mount& mount : plan.mounts) {
    if (!is_under_root(guard, mount.path)) continue;
    const auto area = is_staged_path(policy, host, mount.path) ? GuardPlan::Area::Absent
                                                               : area_under(mount, plan);
    if (area) guard.areas.emplace(mount.path, *area);
  }
  for (const auto& [folder, reach] : guard.roots) guard.areas[folder] = GuardPlan::Area::Open;
  for (const ResolvedPath& where : paths_of_rules(policy, host, is_exact_write_grant)) {
    guard.lifted.push_back(where.path);
  }
  guard.followed = host.git.includes;
  guard.hook_folders = host.git.hook_folders;
  guard.home = host.places.home;
  const auto state = std::ranges::find(host.known, KnownPath::Role::OwnState, &KnownPath::role);
  guard.state = state == host.known.end() ? host.places.state : state->where.path;
  if (plan.platform == Platform::Linux) find_vetted_configs(policy, host, plan);
  describe_guard(plan);
}

}  // namespace corral
