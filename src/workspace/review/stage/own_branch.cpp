#include "workspace/review/stage/own_branch.h"

#include <algorithm>
#include <set>

#include "host/guard_list.h"
#include "workspace/guard/committed.h"
#include "workspace/guard/pending.h"

namespace corral::workspace {
namespace {

bool may_come_with_branch(const FileChange& change) {
  return change.hold && change.hold->kind <= Hold::Kind::Workflow && !change.is_container &&
         !change.merged && !change.staged.is_link() && repository_around(change.path).empty() &&
         !host::is_policy_name(last_name(change.path));
}

VersionsByPath users_versions_of(const Review& review, const host::Locations& locations,
                                 std::set<std::string> paths) {
  CommitLog log(locations.state, review.common_folder);
  log.note_start([&](const std::string& path) { return has_unswept_run(locations.state, path); });
  return read_users_versions(locations, {review.common_folder, log.read(), {}, std::move(paths)});
}

}  // namespace

void release_checked_out(const Review& review, const StagedTree& tree, ScratchGit& git,
                         const CommitChanges& commits, std::vector<FileChange>& changes) {
  if (commits.head.empty()) return;
  const std::string branch = commits.head.substr(kSymbolicRef.size());
  const auto moved = std::ranges::find(commits.refs, branch, &RefChange::name);
  if (moved != commits.refs.end() && moved->goes_aside()) return;  // and the switch waits with it
  const std::string tip = value_or_empty(commits.host, branch);
  std::set<std::string> paths;
  std::set<std::string> names;
  for (const FileChange& change : changes) {
    if (tip.empty() || !may_come_with_branch(change)) continue;
    paths.insert(change.path);
    names.insert(tip + ":" + change.path);
  }
  if (paths.empty()) return;
  const TextMap at_tip = git.read_objects(names);
  VersionsByPath users = users_versions_of(review, git.locations(), paths);
  for (FileChange& change : changes) {
    if (!paths.contains(change.path)) continue;
    // What a switch removes must be in a commit too.
    const FileVersion version = change.staged.exists() ? change.after(tree) : change.before(tree);
    const std::optional<std::string> content = version.exists ? version.content() : std::nullopt;
    const auto committed = at_tip.find(tip + ":" + change.path);
    const bool is_as_there = committed == at_tip.end()
                                 ? !change.staged.exists()
                                 : change.staged.is_file() && content == committed->second;
    const auto is_users = [&](const FileBody& it) {
      return S_ISREG(it.mode) && it.bytes == content &&
             ((it.mode & S_IXUSR) != 0) == version.is_executable;
    };
    if (is_as_there && std::ranges::any_of(users[change.path], is_users)) change.hold.reset();
  }
}

}  // namespace corral::workspace
