#include "workspace/review/warnings/references.h"

#include <fcntl.h>

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "git/layout.h"
#include "git/repository.h"
#include "host/git_settings.h"
#include "host/guard_list.h"
#include "workspace/git/ignored.h"

namespace corral::workspace {
namespace {

class ReferenceFollower {
 public:
  ReferenceFollower(const Review& review, const host::Locations& locations)
      : found(review.guarded.begin(), review.guarded.end()),
        project_(review.project().path),
        locations_(locations) {}

  void look_in(const std::string& relative) {
    static const std::vector<std::string_view> kListed = host::guarded_entries("./");
    const std::string folder = normalise(join_path(project_, relative));
    for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
      if (entry.name == ".git") follow_repository(folder);
      for (const std::string_view listed : kListed) {
        if (is_within(listed, entry.name)) follow(join_path(folder, listed));
      }
    }
  }

  PathSet found;

 private:
  ResolvedPath note(const std::string& path) {
    ResolvedPath where = resolve(path);
    const auto add = [&](const std::string& whole) {
      if (whole == project_ || !is_within(whole, project_)) return;
      std::string relative(relative_to(whole, project_));
      if (!host::is_guarded(relative)) found.insert(std::move(relative));
    };
    for (const Link& link : where.links) add(link.path);
    add(normalise(where.path));
    return where;
  }

  // A hook is often a link to a script elsewhere in the project.
  void follow(const std::string& path) {
    const ResolvedPath where = note(path);
    if (where.kind != FileKind::Folder) return;
    for (const FolderEntry& entry : entries_of(AT_FDCWD, where.path)) {
      const std::string inner = join_path(where.path, entry.name);
      if (entry.kind == FolderEntry::Kind::Link && resolve(inner).kind != FileKind::Folder) {
        note(inner);
      }
    }
  }

  void follow_repository(const std::string& work_tree) {
    git::Repository repository = git::find_repository(work_tree);
    // A submodule's git folder is outside its own work tree, and need not point back.
    if (repository.git_folder.empty()) repository = {repository.unproven, repository.unproven};
    if (repository.git_folder.empty()) return;
    const host::GitSettings users = host::read_git_settings(locations_);
    for (const git::ObeyedPath& obeyed : git::obeyed_by_git(
             work_tree, repository, {users.includes, users.hook_folders}, locations_.home)) {
      if (obeyed.kind != git::GitFileKind::Redirection) follow(obeyed.path);
    }
  }

  const std::string& project_;
  const host::Locations& locations_;
};

}  // namespace

std::vector<std::string> guarded_by_reference(const Review& review,
                                              const host::Locations& locations,
                                              const std::vector<std::string>& paths) {
  ReferenceFollower follower(review, locations);
  for (const std::string& folder : folders_around(paths)) follower.look_in(folder);
  return {follower.found.begin(), follower.found.end()};
}

}  // namespace corral::workspace
