#include "plan/staging.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "plan/path_rules.h"
#include "plan/plan.h"

namespace corral::plan {
namespace {

void refuse_unstaged_way_in(const policy::Origin& origin, const Plan& plan,
                            const StagedFolder& folder) {
  const Mount* around = mount_at(plan.launch.mounts, folder.path);
  const bool is_writable =
      around != nullptr &&
      (around->kind == Mount::Kind::Pin || (around->kind == Mount::Kind::Host && around->writable));
  if (!is_writable || (around->path == folder.path && !around->is_cover())) return;
  throw policy::error_at(
      origin, fmt::format("{} cannot be staged as a part of {}", folder.path, around->path),
      {{"grant it by name too", "--rw " + shell_quote(folder.path)}});
}

}  // namespace

void choose_staged_folders(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  if (policy.workspace.value != policy::Workspace::Review) return;
  if (!host::can_be_project(host.locations)) {
    throw policy::error_at(
        policy.workspace.origin,
        host.locations.project + " is not a project, so there is nothing to stage",
        {{"fix", "start in a project's folder"}});
  }
  plan.launch.staged.push_back({std::string(kProjectOverlay), host.locations.project});
  for (const host::KnownPath& known : host.known) {
    if (known.role == host::KnownPath::Role::Repository &&
        staged_around(plan.launch, known.where.path) == nullptr) {
      plan.launch.staged.push_back({std::string(kGitOverlay), known.where.path});
    }
  }
}

void plan_staging(const policy::Policy& policy, Plan& plan) {
  if (plan.launch.staged.empty()) return;
  const policy::Origin& origin = policy.workspace.origin;
  const auto add_row = [&](const std::string& path) {
    plan.explanation.rows.push_back(
        {"fs", "staged", path, origin, "overlay, or else a copy, until corral apply"});
  };
  for (const StagedFolder& folder : plan.launch.staged) {
    refuse_unstaged_way_in(origin, plan, folder);
    add_row(folder.path);
  }
  for (const Mount& mount : plan.launch.mounts) {
    if (mount.kind == Mount::Kind::Home) {
      plan.launch.staged.push_back({std::string(kHomeOverlay), mount.source});
      add_row(mount.path);
    } else if (mount.kind == Mount::Kind::Host && mount.writable &&
               staged_source(plan.launch, mount) == nullptr) {
      plan.explanation.notices.push_back(
          {abbreviate(mount.path, plan.locations.home) +
           " is writable and is not staged: changes there are live"});
    }
  }
}

const StagedFolder* staged_around(const LaunchSpec& spec, std::string_view host_path) {
  // The private home may lie within the project, so it is asked first.
  const auto found =
      std::find_if(spec.staged.rbegin(), spec.staged.rend(),
                   [&](const StagedFolder& folder) { return is_within(host_path, folder.path); });
  return found == spec.staged.rend() ? nullptr : &*found;
}

bool is_staged_top(const LaunchSpec& spec, std::string_view host_path) {
  return std::ranges::count(spec.staged, host_path, &StagedFolder::path) > 0;
}

bool has_overlays(const LaunchSpec& spec) {
  return std::ranges::any_of(spec.staged,
                             [](const auto& folder) { return !folder.overlay.empty(); });
}

bool note_staged_guard(const host::KnownPath& known, Plan& plan) {
  if (plan.launch.staged.empty()) return false;
  StagedFolder& project = plan.launch.staged.front();
  const auto note = [&](const std::string& path) {
    if (path != project.path && is_within(path, project.path)) {
      project.guarded.emplace_back(relative_to(path, project.path));
    }
  };
  for (const Link& link : known.where.links) note(link.path);
  note(known.where.path);
  const auto is_staged = [&](const Link& link) {
    return staged_around(plan.launch, link.path) != nullptr;
  };
  return staged_around(plan.launch, known.where.path) != nullptr &&
         std::ranges::all_of(known.where.links, is_staged);
}

const std::string& source_path(const Mount& mount) {
  return mount.source.empty() ? mount.path : mount.source;
}

const StagedFolder* staged_source(const LaunchSpec& spec, const Mount& mount) {
  const bool shows_files = mount.kind == Mount::Kind::Host || mount.kind == Mount::Kind::Home;
  if (!shows_files || spec.staged.empty()) return nullptr;
  // A mount that leads to a copy already is in no staged folder, even if the state lies in one.
  const bool leads_to_copy =
      mount.kind == Mount::Kind::Host ? !mount.source.empty() : !is_staged_top(spec, mount.source);
  return leads_to_copy ? nullptr : staged_around(spec, source_path(mount));
}

}  // namespace corral::plan
