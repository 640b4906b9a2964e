#include "workspace/review/stage/other_branch.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

namespace corral::workspace {
namespace {

bool is_as_committed(const StagedTree& tree, const FileChange& change,
                     const CommittedVersion& version, const TextMap& blobs) {
  if (change.staged.is_folder() || change.host.is_folder()) return false;
  if (!change.staged.exists()) return version.mode == "000000";
  const auto blob = blobs.find(version.id);
  const char* file_mode = (change.staged.mode & S_IXUSR) != 0 ? "100755" : "100644";
  return blob != blobs.end() && version.mode == (change.staged.is_link() ? "120000" : file_mode) &&
         blob->second == tree.content(change.path, kMaxInspectedBytes);
}

// A new folder is made only for a file that arrives, and an old one goes only with all its files.
void leave_containers(std::vector<FileChange>& changes) {
  std::set<std::string> needed;
  std::set<std::string> kept;
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    if (change->is_container) {
      change->stays_on_branch =
          change->host.is_folder() ? kept.contains(change->path) : !needed.contains(change->path);
    }
    (change->stays_on_branch ? kept : needed).insert(folder_of(change->path));
  }
}

}  // namespace

void leave_committed_on_branch(const Review& review, const TextMap& ledger, const StagedTree& tree,
                               ScratchGit& git, CommitChanges& commits,
                               std::vector<FileChange>& changes) {
  const auto branch = std::ranges::find(commits.refs, commits.left_branch, &RefChange::name);
  if (branch == commits.refs.end() || branch->goes_aside()) return;
  const auto applied = ledger.find("ref:" + branch->name);
  const std::string from = applied == ledger.end() ? head_commit(review.refs) : applied->second;
  std::vector<CommitLine> none;
  std::vector<CommittedChange> committed;
  parse_raw_changes(git.attempt({{"diff-tree", "-r", "-z", "--no-renames",
                                  from.empty() ? empty_tree(git) : from, branch->staged}})
                        .output,
                    none, committed);
  std::map<std::string, CommittedVersion> versions;
  std::set<std::string> ids;
  for (const CommittedChange& change : committed) {
    versions[change.path] = change.after;
    if (change.after.is_blob()) ids.insert(change.after.id);
  }
  const TextMap blobs = git.read_objects(ids);
  for (FileChange& change : changes) {
    const auto version = versions.find(change.path);
    if (version == versions.end() || !is_as_committed(tree, change, version->second, blobs))
      continue;
    change.stays_on_branch = true;
    ++branch->files_only_there;
  }
  leave_containers(changes);
}

}  // namespace corral::workspace
