#include "plan/grant.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/path.h"
#include "plan/scan.h"

namespace corral::plan {
namespace {

bool shows_something(const Mount& mount) {
  return !mount.is_cover() && mount.kind != Mount::Kind::Link;
}

bool is_sandboxs_own(const Mount* mount) {
  return mount == nullptr || mount->kind == Mount::Kind::Home ||
         mount->kind == Mount::Kind::Temporary || mount->kind == Mount::Kind::Installable;
}

bool is_within_any(std::string_view path, const std::vector<std::string>& folders) {
  return std::ranges::any_of(folders, [&](const auto& folder) { return is_within(path, folder); });
}

bool is_added_by(const GrantSpec& grant, std::string_view path) {
  return is_within(path, grant.path) && !is_within_any(path, grant.kept);
}

bool has_rule_around(const RuledFolders& ruled, std::string_view path, bool writable) {
  for (path = parent_of(path); path != "/"; path = parent_of(path)) {
    const auto found = ruled.find(path);
    if (found != ruled.end() && (found->second || !writable)) return true;
  }
  return false;
}

// The outermost folder around the path that the root does not have yet.
std::string first_missing_folder(const LiveRoot& root, std::string_view path) {
  std::string missing;
  if (mount_at(root.mounts, path) != nullptr) return missing;
  for (path = parent_of(path); path != "/"; path = parent_of(path)) {
    const auto next = std::ranges::lower_bound(root.mounts, path, path_order, &Mount::path);
    if (next != root.mounts.end() && is_within(next->path, path)) break;
    missing = path;
  }
  return missing;
}

void reach_landlock(const LiveRoot& root, GrantSpec& grant) {
  if (has_rule_around(root.ruled, grant.path, grant.writable)) return;
  grant.spare_at = first_missing_folder(root, grant.path);
  grant.spare = root.spares_used;
  if (grant.spare_at.empty()) {
    std::vector<Fix> fixes;
    if (mount_at(root.mounts, grant.path) == nullptr)
      fixes.push_back({"a folder within it may do", join_path(grant.path, "FOLDER")});
    throw Error(fmt::format("Landlock takes no new rule, and none of this run's lets it {} in {}",
                            grant.writable ? "write" : "read", parent_of(grant.path)),
                fixes);
  }
  if (grant.spare == kSpareFolders) {
    throw Error(fmt::format("a run can gain paths in at most {} places outside the home and /tmp",
                            kSpareFolders));
  }
}

// init watches the place of a mount that lies in one of the host's, and would cover it if it left.
std::vector<Mount> find_kept(const LiveRoot& root, const std::string& path) {
  std::vector<Mount> kept;
  for (const Mount& mount : root.mounts) {
    if (mount.path == path || !is_within(mount.path, path) || !shows_something(mount) ||
        (!kept.empty() && is_within(mount.path, kept.back().path))) {
      continue;
    }
    if (!is_sandboxs_own(mount_at(root.mounts, parent_of(mount.path))))
      throw Error(mount.path + " is mounted within it, and cannot be moved");
    kept.push_back({Mount::Kind::Hide, mount.path, mount.shape});
  }
  return kept;
}

void add_site(const LiveRoot& root, const Mount& mount, GrantSpec& grant) {
  const Mount* around = mount_at(root.mounts, mount.path);
  if (is_sandboxs_own(around))
    grant.sites.push_back({mount, around == nullptr ? "" : around->path});
}

}  // namespace

RuledFolders ruled_folders(const LaunchSpec& spec) {
  RuledFolders folders;
  std::string_view writable = "/dev";  // whose canary must stay out of every rule
  for (const Mount& mount : spec.mounts) {
    if (!shows_something(mount) || is_within(mount.path, writable) ||
        is_within(mount.path, "/dev") || is_within(mount.path, "/run")) {
      continue;
    }
    if (mount.writable) writable = mount.path;
    for (std::string_view folder = parent_of(mount.path); folder != "/";
         folder = parent_of(folder)) {
      if (mount_at(spec.mounts, folder) == nullptr)
        folders.emplace(folder, true).first->second &= mount.writable;
    }
  }
  RuledFolders outermost;
  for (const auto& [folder, is_writable] : folders) {
    if (!has_rule_around(outermost, folder, is_writable)) outermost.emplace(folder, is_writable);
  }
  return outermost;
}

LiveRoot LiveRoot::of(const LaunchSpec& launched) {
  LiveRoot root{launched.mounts, ruled_folders(launched)};
  for (const Mount& mount : launched.mounts) {
    if (shows_something(mount)) root.ruled.emplace(mount.path, mount.writable);
  }
  return root;
}

GrantSpec plan_grant(const LiveRoot& root, const LaunchSpec& wider, const std::string& path,
                     const std::vector<Link>& links) {
  const Mount& top = *mount_at(wider.mounts, path);
  GrantSpec grant{path, top.writable, {wider.locations, wider.identity, wider.locks}};
  LaunchSpec& tree = grant.tree;
  tree.limits = wider.limits;
  std::vector<Mount> kept = find_kept(root, path);
  for (const Mount& mount : kept) grant.kept.push_back(mount.path);
  std::ranges::copy_if(wider.mounts, std::back_inserter(tree.mounts), [&](const Mount& mount) {
    return is_added_by(grant, mount.path) &&
           (&mount == &top || !shows_something(mount) || mount.kind == Mount::Kind::Text);
  });
  add_covers(tree, std::move(kept), true);
  tree.named_grants.all = wider.named_grants.all;
  for (const std::string& named : wider.named_grants.read_only) {
    if (is_added_by(grant, named)) tree.named_grants.read_only.insert(named);
  }
  if (wider.locks.landlock_abi > 0) reach_landlock(root, grant);
  add_site(root, top, grant);
  for (const Link& link : links) {
    if (!is_within(link.path, path))
      add_site(root, {Mount::Kind::Link, link.path, FileKind::Link, false, link.target}, grant);
  }
  return grant;
}

GuardSpec guard_grant(GrantSpec& grant, const GuardSpec& wider, bool has_copies) {
  GuardSpec guard = wider;
  guard.has_copies = has_copies;
  const auto is_earlier = [&](const std::string& path) { return !is_added_by(grant, path); };
  std::erase_if(guard.roots, [&](const auto& root) { return is_earlier(root.first); });
  std::erase_if(guard.areas, [&](const auto& area) { return is_earlier(area.first); });
  std::erase_if(guard.forbidden, is_earlier);
  std::erase_if(guard.covered, [&](const GuardSpec::Covered& covered) {
    return is_earlier(covered.path) || covered.kind == GuardSpec::Covered::Kind::Reflog;
  });
  std::vector<Mount> frozen;
  for (const GuardSpec::Covered& covered : guard.covered) {
    if (covered.hides_credentials) throw Error(covered.path + " holds a credential");
    if (has_copies) {
      grant.frozen.push_back(covered.path);
    } else {
      frozen.push_back({Mount::Kind::Freeze, covered.path, FileKind::File});
      guard.areas[covered.path] = GuardSpec::Area::Fixed;
    }
  }
  add_covers(grant.tree, std::move(frozen), true);
  return guard_under_covers(std::move(guard), grant.tree);
}

GuardSpec with_roots_of(GuardSpec guard, const GuardSpec& more) {
  const auto append = [](auto& list, const auto& others) {
    list.insert(list.end(), others.begin(), others.end());
  };
  guard.roots.insert(more.roots.begin(), more.roots.end());
  guard.areas.insert(more.areas.begin(), more.areas.end());
  guard.stand_ins.insert(more.stand_ins.begin(), more.stand_ins.end());
  append(guard.lifted, more.lifted);
  append(guard.forbidden, more.forbidden);
  append(guard.hooks_anywhere, more.hooks_anywhere);
  append(guard.covered, more.covered);
  append(guard.denied, more.denied);
  return guard;
}

LiveRoot with_grant(LiveRoot root, const GrantSpec& grant) {
  std::erase_if(root.mounts, [&](const Mount& mount) { return is_added_by(grant, mount.path); });
  std::erase_if(root.ruled, [&](const auto& rule) { return is_added_by(grant, rule.first); });
  for (const Mount& mount : grant.tree.mounts) {
    if (is_added_by(grant, mount.path)) root.mounts.push_back(mount);
  }
  for (const GrantSpec::Site& site : grant.sites) {
    if (site.mount.kind == Mount::Kind::Link) root.mounts.push_back(site.mount);
  }
  std::ranges::stable_sort(root.mounts, path_order, &Mount::path);
  if (!grant.spare_at.empty()) {
    root.ruled[grant.spare_at] = true;
    ++root.spares_used;
  }
  return root;
}

}  // namespace corral::plan
