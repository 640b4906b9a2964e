#include "plan/husky.h"

#include <algorithm>

#include "base/path.h"
#include "plan/rule_paths.h"

namespace corral {
namespace {

bool is_frozen(const Plan& plan, const std::string& path) {
  const Mount* cover = mount_at(plan.mounts, path);
  return cover != nullptr && cover->kind == Mount::Kind::Freeze;
}

// A rule that makes part of the project read-only is meant to the letter.
bool is_kept_by_rule(const Policy& policy, const HostFacts& host, const std::string& folder) {
  const RuleTest forbids_writing = [](const FileRule& rule) { return !is_write_grant(rule); };
  return std::ranges::any_of(
      paths_of_rules(policy, host, forbids_writing), [&](const ResolvedPath& where) {
        return is_within(folder, where.path) && !is_within(host.places.project, where.path);
      });
}

// A copy, so that the hooks still run for a commit made inside.
void give_own_copy(const std::string& folder, const Origin& origin, Plan& plan) {
  const auto inner = std::ranges::upper_bound(plan.mounts, folder, path_order, &Mount::path);
  if (inner != plan.mounts.end() && is_within(inner->path, folder)) return;  // a rule is about it
  std::erase_if(plan.mounts, [&](const Mount& mount) { return mount.path == folder; });
  plan.mounts.insert(std::ranges::lower_bound(plan.mounts, folder, path_order, &Mount::path),
                     {Mount::Kind::Temporary, folder, FileKind::Folder, true, folder});
  std::erase_if(plan.rows, [&](const Row& row) {
    return row.subject == folder && row.origin.layer == Origin::Layer::Default;
  });
  plan.rows.push_back({"fs", "private", folder, origin, "a copy, gone with the run", {folder}});
}

}  // namespace

void plan_husky(const Policy& policy, const HostFacts& host, Plan& plan) {
  const Origin origin{Origin::Layer::Default, "husky"};
  const std::string top = join_path(plan.places.project, ".husky");
  bool is_set_up = false;
  for (const KnownPath& known : host.known) {
    const ResolvedPath& where = known.where;
    if (known.role != KnownPath::Role::Guarded || where.kind != FileKind::Folder ||
        !where.path.ends_with("/.husky/_")) {
      continue;
    }
    is_set_up = is_set_up || parent_of(where.path) == top;
    if (plan.platform == Platform::Linux && is_frozen(plan, where.path) &&
        !is_kept_by_rule(policy, host, where.path)) {
      give_own_copy(where.path, origin, plan);
    }
  }

  // With no such folder no hook of husky's runs, so turning it off skips only its set-up.
  if (is_set_up || !is_frozen(plan, top) || !plan.environment.emplace("HUSKY", "0").second) return;
  plan.rows.push_back({"env", "set", "HUSKY=0", origin, "a setting of the tool, not a lock"});
}

}  // namespace corral
