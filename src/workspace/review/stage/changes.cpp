#include "workspace/review/stage/changes.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/path.h"
#include "workspace/git/ignored.h"
#include "workspace/git/loose_work.h"
#include "workspace/git/refs.h"
#include "workspace/review/stage/databases.h"
#include "workspace/review/stage/merges.h"
#include "workspace/review/warnings/references.h"

namespace corral::workspace {
namespace {

// A file system that rounds times down has not changed one.
constexpr std::uint64_t kCoarsestTimeStep = 2'000'000'000;

bool is_same_on_both_sides(const StagedTree& tree, const StagedPath& found) {
  return found.staged.resembles(found.host) &&
         (!found.staged.has_content() || has_same_content(tree.stage_of(found.path), found.path,
                                                          found.staged, tree.host(), found.path));
}

// By its bytes: the run could have crafted an edit that keeps the digest.
bool has_staged_base(const StagedTree& tree, const Originals& originals, const BasedPath& found) {
  const StageBase& base = found.base;
  if (!base.is_known || !found.staged.resembles(base.entry)) return false;
  if (!found.staged.has_content() || base.is_content_of(found.staged)) return true;
  const std::optional<std::string> original = originals.read(found.path, base.entry);
  return original &&
         original == content_at(tree.stage_of(found.path), found.path, kMaxInspectedBytes);
}

bool has_host_base(const StagedTree& tree, const Originals& originals, BasedPath& found) {
  const TreeEntry& base = found.base.entry;
  if (!found.base.is_known || !found.host.resembles(base)) return false;
  // An editor can put a file's time back, but not the time of its last change.
  if (found.host.is_unedited(base) && (base.digest == 0 || found.host.changed == base.changed))
    return true;
  if (const auto original = originals.read(found.path, base))
    return original == content_at(tree.host(), found.path, kMaxInspectedBytes);
  return base.digest != 0 && holds(tree.host(), found.path, found.host, base);
}

bool is_retimed(const BasedPath& found) {
  if (geteuid() != 0 && found.host.user != geteuid()) return false;  // only its owner can date it
  return found.staged.is_file() && found.base.is_known &&
         found.host.is_unedited(found.base.entry) &&
         found.host.modified - found.staged.modified >= kCoarsestTimeStep &&
         repository_around(found.path).empty();
}

std::string conflict_of(const StagedTree& tree, const Originals& originals, BasedPath& found) {
  const StageBase& base = found.base;
  if (has_host_base(tree, originals, found)) return "";
  if (!found.host.exists()) {
    return found.staged.is_folder() ? "" : "you deleted it, and the run changed it";
  }
  if (found.host.is_folder() && found.staged.is_folder()) return "";
  if (!found.staged.exists()) {
    return base.is_known && base.entry.exists()
               ? "you changed it, and the run deleted it"
               : "you made or changed it, and the run deleted it or its folder";
  }
  if (base.is_known && !base.entry.exists()) return "you and the run each made one";
  return "you both changed it, and nothing holds what it was before";
}

// A folder that the run left alone matters only if the user has taken it from under a change.
void settle_folders(std::vector<FileChange>& changes) {
  std::vector<FileChange> kept;
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    const bool has_inner = !kept.empty() && is_within(kept.back().path, change->path);
    const bool was_left = change->staged.is_folder() && change->base.entry.is_folder();
    if (was_left && !change->host.is_folder() && !has_inner) continue;
    change->is_container = has_inner && change->conflict.empty() &&
                           (!change->host.exists() || !change->staged.exists());
    kept.push_back(std::move(*change));
  }
  std::ranges::reverse(kept);
  changes = std::move(kept);
}

// git status rewrites a submodule's index, which alone is no change.
void drop_refreshed_indexes(const Review& review, std::vector<FileChange>& changes) {
  const auto is_gits = [&](const FileChange& change) {
    return !review.git_folder.empty() &&
           is_within(join_path(review.project().path, change.path), review.git_folder);
  };
  const auto matters = [&](const FileChange& change) {
    return is_gits(change) && last_name(change.path) != "index";
  };
  if (std::ranges::none_of(changes, matters)) std::erase_if(changes, is_gits);
}

void drop_lost_work_trees(const Review& review, const StagedTree& tree,
                          std::vector<FileChange>& changes) {
  const GitPlace place = git_place_of(review);
  if (place.overlay != &review.project()) return;
  const TextMap lost = find_lost_work_trees(review, tree, place);
  if (lost.empty()) return;
  const std::string all = join_path(place.common, "worktrees");
  const bool is_every_one = lost.size() == tree.names(all).size();
  std::erase_if(changes, [&](const FileChange& change) {
    const auto is_around = [&](const auto& one) { return is_within(change.path, one.first); };
    return (is_every_one && change.path == all) || std::ranges::any_of(lost, is_around);
  });
}

// The run has given such a file a second name, so both are to arrive as one file.
std::set<std::uint64_t> find_linked_to_new_names(const std::vector<BasedPath>& touched) {
  std::set<std::uint64_t> inodes;
  for (const BasedPath& path : touched) {
    if (path.staged.is_file() && path.staged.links > 1 && !path.host.exists())
      inodes.insert(path.staged.inode);
  }
  return inodes;
}

}  // namespace

FileVersion FileChange::before(const StagedTree& tree) const {
  return {host.has_content(), host.is_link(), host.is_file() && (host.mode & S_IXUSR) != 0,
          [this, &tree] { return content_at(tree.host(), path, kMaxInspectedBytes); }};
}

FileVersion FileChange::after(const StagedTree& tree) const {
  return {staged.has_content(), staged.is_link(), staged.is_file() && (mode & 0111) != 0,
          [this, &tree] {
            return merged ? merged : content_at(tree.stage_of(path), path, kMaxInspectedBytes);
          }};
}

FileChanges compare_overlay(const Review& review, const StageOverlay& overlay,
                            const StagedTree& tree, const TextMap& ledger) {
  StageBases bases = read_bases(review, overlay);
  FileChanges found;
  const Originals originals(review);
  std::vector<BasedPath> touched = find_touched(review, overlay, tree, bases);
  const std::set<std::uint64_t> linked = find_linked_to_new_names(touched);
  for (BasedPath& path : touched) {
    if (path.staged.kind == TreeEntry::Kind::Special) {
      found.special.push_back(path.path);
      path.staged = {};
    }
    if (path.host.kind == TreeEntry::Kind::Special && !path.staged.exists()) continue;
    if (auto applied = applied_base(review, overlay, ledger, path.path)) path.base = *applied;
    const bool lacks_folder = path.staged.is_folder() && !path.host.is_folder();
    const bool is_same = is_same_on_both_sides(tree, path);
    if (is_same && !linked.contains(path.staged.inode)) {
      if (is_retimed(path)) found.retimed.push_back(std::move(path));
      continue;
    }
    if (!is_same && !lacks_folder && has_staged_base(tree, originals, path)) continue;
    std::string conflict = is_same ? "" : conflict_of(tree, originals, path);
    const std::uint32_t mode = path.staged.usable_mode();
    found.changes.push_back({std::move(path), std::move(conflict), std::nullopt, mode});
  }
  if (&overlay == &review.project()) {
    drop_lost_work_trees(review, tree, found.changes);
    drop_refreshed_indexes(review, found.changes);
  }
  settle_folders(found.changes);
  return found;
}

std::string ledger_ignored_key(const std::string& path) {
  return "ignored:" + path;
}

TextMap find_ignored_in(const Review& review, const StagedTree& tree, ScratchGit& git,
                        std::vector<std::string> paths) {
  std::erase_if(paths, [](const std::string& path) { return !repository_around(path).empty(); });
  const IgnoreQuery query{std::move(paths), review.git_folder, review.common_folder};
  TextMap ignored = find_ignored(git, tree, query);
  const auto has_other_rules = [&](const std::string& folder) {
    const std::string rules = join_path(folder, ".gitignore");
    return tree.entry(rules).kind != entry_at(tree.host(), rules).kind ||
           tree.content(rules, kMaxInspectedBytes) !=
               content_at(tree.host(), rules, kMaxInspectedBytes);
  };
  if (std::ranges::any_of(folders_around(query.paths), has_other_rules)) {
    ignored.merge(find_ignored(git, StagedTree(review.project().path), query));
  }
  const TextMap ledger = read_ledger(review);
  for (std::string path : query.paths) {
    if (path.ends_with('/')) path.pop_back();
    const auto earlier = ledger.find(ledger_ignored_key(path));
    if (earlier != ledger.end()) ignored.emplace(path, earlier->second);
  }
  return ignored;
}

void weigh_changes(const Review& review, const StagedTree& tree, ScratchGit& git,
                   std::vector<FileChange>& changes) {
  std::vector<std::string> paths;
  for (const FileChange& change : changes) {
    const bool is_folder = !change.staged.has_content() && !change.host.has_content();
    paths.push_back(change.path + (is_folder ? "/" : ""));
  }
  const HoldRules rules(review.project().path,
                        guarded_by_reference(review, git.locations(), paths));
  const TextMap ignored = find_ignored_in(review, tree, git, std::move(paths));
  merge_conflicts(review, tree, git, changes);
  for (FileChange& change : changes) {
    change.hold = rules.judge(change.path, change.before(tree), change.after(tree),
                              value_or_empty(ignored, change.path));
  }
  mark_files_in_use(tree, changes);
}

}  // namespace corral::workspace
