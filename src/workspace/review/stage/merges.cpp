#include "workspace/review/stage/merges.h"

#include <map>
#include <set>

#include "workspace/git/merge_check.h"
#include "workspace/git/text_merge.h"

namespace corral::workspace {
namespace {

class ConflictMerger {
 public:
  ConflictMerger(const Review& review, const StagedTree& tree, ScratchGit& git)
      : review_(review), tree_(tree), git_(git), originals_(review) {}

  // git is asked once for all that it may have to supply.
  void fetch(const std::vector<FileChange>& changes) {
    if (review_.git_folder.empty()) return;
    std::vector<std::string> conflicts;
    for (const FileChange& change : changes) {
      if (!change.conflict.empty()) conflicts.push_back(change.path);
    }
    unmergeable_ = find_unmergeable(git_, tree_.host(), conflicts);
    std::map<std::uint32_t, std::set<std::string>> indexed;
    std::set<std::string> shown;
    for (const FileChange& change : changes) {
      if (change.conflict.empty() || !repository_around(change.path).empty()) continue;
      if (!originals_.read(change.path, change.base.entry))
        indexed[change.base.run].insert(":0:" + change.path);
      for (const std::string& commit : review_.shown_commits) {
        if (!change.base.is_known) shown.insert(commit + ":" + change.path);
      }
    }
    for (const auto& [run, names] : indexed)
      indexed_[run] = git_.read_objects(names, review_.index_path(run));
    shown_ = git_.read_objects(shown);
  }

  // Returns whether there is still a change.
  bool merge(FileChange& change) {
    if (change.conflict.empty()) return true;
    change.forbids_merge = unmergeable_.contains(change.path);
    const std::optional<std::string> launched = launch_version(change);
    if (!launched) {
      // Something else in its folder changed, and nothing shows that this was ever there.
      if (!change.base.is_known && !change.host.exists()) change.conflict.clear();
      return true;
    }
    const auto ours = change.host.is_file() ? change.before(tree_).content() : std::nullopt;
    const auto theirs = change.staged.is_file() ? change.after(tree_).content() : std::nullopt;
    const std::string base = theirs ? version_seen(change, *launched, *theirs) : *launched;
    if (!change.host.exists()) return theirs != base;
    if (!ours || !theirs) {
      if (ours == base) change.conflict.clear();
      return true;
    }
    change.ancestor = base;
    if (change.forbids_merge && ours != base && theirs != base && ours != theirs) {
      change.conflict = "you and the run changed it, and .gitattributes forbids a merge";
      return true;
    }
    change.merged = merge_texts(git_, base, *ours, *theirs);
    change.conflict = change.merged ? "" : "you and the run changed the same lines";
    if (!change.merged) return true;
    change.ancestor.reset();
    change.may_revive_edit = may_revive_edit(change, *launched, base, *ours);
    if (has_kept_mode(change)) change.mode = change.host.usable_mode();
    return change.merged != ours || change.mode != change.host.usable_mode();
  }

 private:
  static bool has_kept_mode(const FileChange& change) {
    const StageBase& base = change.base;
    return (base.is_known || base.entry.digest != 0) && base.entry.usable_mode() == change.mode;
  }

  std::optional<std::string> launch_version(const FileChange& change) {
    const StageBase& base = change.base;
    if ((base.is_known && !base.entry.is_file()) || !repository_around(change.path).empty())
      return std::nullopt;
    if (auto original = originals_.read(change.path, base.entry)) return original;
    const TextMap& versions = indexed_[base.run];
    const auto found = versions.find(":0:" + change.path);
    if (found == versions.end()) return std::nullopt;
    const bool was_dirty =
        base.is_known &&
        (base.entry.size != found->second.size() ||
         (base.entry.digest != 0 && base.entry.digest != digest_of(found->second)));
    return was_dirty ? std::nullopt : std::optional(found->second);
  }

  // What the user checked out or stashed during the run showed through the overlay. A run that
  // built on such a version did not make the changes that lead to it.
  std::string version_seen(const FileChange& change, std::string base, const std::string& theirs) {
    std::set<std::string_view> tried;
    for (const std::string& commit : review_.shown_commits) {
      const auto shown = shown_.find(commit + ":" + change.path);
      if (shown != shown_.end() && tried.insert(shown->second).second &&
          includes_changes(git_, base, shown->second, theirs)) {
        base = shown->second;
      }
    }
    const auto edit = users_edit(change, Originals::Edit::Earlier);
    return edit && includes_changes(git_, base, *edit, theirs) ? *edit : base;
  }

  [[nodiscard]] std::optional<std::string> users_edit(const FileChange& change,
                                                      Originals::Edit edit) const {
    if (change.base.is_known) return std::nullopt;
    return originals_.read_edit(change.path, change.base.run, edit);
  }

  // The run may have built on a version of the user's that nothing holds.
  bool may_revive_edit(const FileChange& change, const std::string& launched,
                       const std::string& base, const std::string& ours) {
    if (change.base.is_known || base != launched) return false;
    if (ours == launched) return true;
    const auto edit = users_edit(change, Originals::Edit::Later);
    return edit && !includes_changes(git_, launched, *edit, ours);
  }

  const Review& review_;
  const StagedTree& tree_;
  ScratchGit& git_;
  Originals originals_;
  std::map<std::uint32_t, TextMap> indexed_;
  TextMap shown_;
  std::set<std::string> unmergeable_;
};

}  // namespace

void merge_conflicts(const Review& review, const StagedTree& tree, ScratchGit& git,
                     std::vector<FileChange>& changes) {
  ConflictMerger merger(review, tree, git);
  merger.fetch(changes);
  std::vector<FileChange> left;
  for (FileChange& change : changes) {
    if (merger.merge(change)) left.push_back(std::move(change));
  }
  changes = std::move(left);
}

}  // namespace corral::workspace
