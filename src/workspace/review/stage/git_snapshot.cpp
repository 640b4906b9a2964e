#include "workspace/review/stage/git_snapshot.h"

#include <unistd.h>

#include <array>
#include <set>

#include "base/files.h"
#include "base/git_names.h"
#include "base/remove_tree.h"
#include "base/text.h"
#include "plan/staging.h"
#include "workspace/file_system.h"
#include "workspace/git/output.h"
#include "workspace/git/reflog.h"
#include "workspace/git/scratch_git.h"
#include "workspace/review/apply/held_signals.h"
#include "workspace/review/warnings/holds.h"

namespace corral::workspace {
namespace {

// A work tree's own state, with that of an operation that has stopped.
constexpr std::array kOwnGitState = {
    "HEAD",        "index",        kHeadLog,           "ORIG_HEAD",
    "MERGE_HEAD",  "MERGE_MSG",    "MERGE_MODE",       "MERGE_AUTOSTASH",
    "AUTO_MERGE",  "SQUASH_MSG",   "CHERRY_PICK_HEAD", "REVERT_HEAD",
    "REBASE_HEAD", "rebase-merge", "rebase-apply",     "sequencer",
    "BISECT_LOG",  "BISECT_START"};
// git packs a ref before it removes the loose one, so in this order none is missed.
constexpr std::array kCommonGitState = {"refs", "packed-refs", kStashLog};
constexpr int kMaxSubmoduleDepth = 8;
constexpr std::size_t kMaxIndexBytes = 1 << 30;

// A submodule's commits come across as files, so these make a commit on both sides a conflict.
void freeze_submodules(const StagedTree& tree, const std::string& folder, StageBases& bases,
                       int depth) {
  const Fd opened = open_tree_folder(tree.host(), folder);
  if (!opened || depth > kMaxSubmoduleDepth) return;
  const auto text = content_at(opened.get(), "HEAD", kMaxRefBytes);
  if (!text) {
    for (const std::string& name : names_in(opened.get(), folder))
      freeze_submodules(tree, join_path(folder, name), bases, depth + 1);
    return;
  }
  for (const char* name : {"HEAD", "index"}) freeze_in_stage(tree, join_path(folder, name), bases);
  const std::string_view head = trim(*text);
  if (head.starts_with(kSymbolicRef) && is_ref_name(head.substr(kSymbolicRef.size())))
    freeze_in_stage(tree, join_path(folder, head.substr(kSymbolicRef.size())), bases);
  freeze_submodules(tree, join_path(folder, "modules"), bases, depth + 1);
}

// The locks of the user's git are not the run's.
void drop_locks(const StagedTree& tree, const GitPlace& place) {
  const WritableFolder own(tree.stage(), place.own);
  if (!own) return;
  for (const char* name : {"index.lock", "HEAD.lock"}) {
    unlinkat(own.get(), name, 0);
    if (!place.overlay->is_copy) make_whiteout(own.get(), name);
  }
}

// A tree that git would refuse to check out may name anything.
bool is_plain_path(const std::string& path) {
  return normalise("/" + path) == "/" + path && repository_around(path).empty();
}

TreeEntry entry_of_blob(const CommittedVersion& version, const TreeEntry& host) {
  if (!version.is_blob()) return {};
  if (version.mode == "120000") return {.kind = TreeEntry::Kind::Link};
  const std::uint32_t plain = host.is_file() ? host.mode & 0666 : 0644;
  const std::uint32_t executable = version.mode == "100755" ? (plain & 0444) >> 2 : 0;
  return {.kind = TreeEntry::Kind::File, .mode = plain | executable};
}

}  // namespace

void snapshot_repository(Review& review) {
  const GitPlace place = git_place_of(review);
  if (place.overlay == nullptr) return;
  const StagedTree tree(review, *place.overlay);
  if (!place.overlay->is_copy) {
    StageBases unused;  // git's own data is never applied as files
    for (const char* name : kOwnGitState) freeze_in_stage(tree, join_path(place.own, name), unused);
    for (const char* name : kCommonGitState)
      freeze_in_stage(tree, join_path(place.common, name), unused);
    StageBases bases;
    freeze_submodules(tree, join_path(place.own, "modules"), bases, 0);
    if (!bases.empty()) write_bases(review, *place.overlay, bases);
  }
  drop_locks(tree, place);
  review.refs = read_refs(tree, place);
  for (const ReflogEntry& stash : read_stashes(tree, place)) review.stashes.push_back(stash.new_id);
}

void snapshot_late(const Review& review) {
  const GitPlace place = git_place_of(review);
  if (place.overlay == nullptr || place.overlay->is_copy || review.has_snapshot) return;
  const StagedTree tree(review, *place.overlay);
  StageBases unused;
  const auto pin = [&](const std::string& path, const std::string& content) {
    if (tree.source_of(path) != tree.host()) return;
    const TreeEntry file{.kind = TreeEntry::Kind::File, .mode = 0644};
    pin_in_stage(tree, path, trim(content).empty() ? TreeEntry() : file, content, unused);
  };
  if (!review.refs.contains("HEAD")) return;
  pin(join_path(place.own, "HEAD"), review.refs.at("HEAD") + "\n");
  const TextMap staged = read_refs(tree, place);
  if (const std::string head = value_or_empty(staged, "HEAD"); head.starts_with(kSymbolicRef)) {
    const std::string branch = head.substr(kSymbolicRef.size());
    const TextMap host = read_refs(StagedTree(place.overlay->path), place);
    if (value_or_empty(staged, branch) == value_or_empty(host, branch)) {
      pin(join_path(place.common, branch), base_of_ref(review, read_ledger(review), branch) + "\n");
    }
  }
  pin(join_path(place.own, "index"), read_file(review.index_path(0), kMaxIndexBytes).value_or(""));
}

// git replaces its index and never rewrites it, so a second name keeps it as it is now, at no cost.
void note_host_repository(Review& review, int review_folder) {
  const GitPlace place = git_place_of(review);
  if (place.overlay == nullptr) return;
  const StagedTree host(place.overlay->path);
  if (host.entry(join_path(place.common, "reftable")).exists()) {
    throw Error("a review cannot bring commits back to a repository that uses reftable",
                {{"convert it", "git refs migrate --ref-format=files"}});
  }
  review.head_log_size = host.entry(join_path(place.own, kHeadLog)).size;
  const Fd own = open_tree_folder(host.host(), place.own);
  const TreeEntry index = entry_in(own.get(), "index");
  const std::string kept = last_name(review.index_path(review.runs.size() - 1));
  remove_tree(review_folder, kept);
  if (index.is_file() && linkat(own.get(), "index", review_folder, kept.c_str(), 0) < 0) {
    copy_entry(own.get(), "index", index, review_folder, kept);
  }
}

void hide_later_commits(const Review& review, const host::Locations& locations,
                        const DenialTest& is_denied) {
  const GitPlace place = git_place_of(review);
  if (place.overlay == nullptr || review.project().is_copy) return;
  const std::string then = head_commit(review.refs);
  const std::string now = read_head_commit(StagedTree(place.overlay->path), place);
  if (now == then || now.empty()) return;
  ScratchGit git(locations, review.common_folder);
  std::vector<CommitLine> none;
  std::vector<CommittedChange> changes;
  parse_raw_changes(git.attempt({{"diff-tree", "-r", "-z", "--no-renames",
                                  then.empty() ? empty_tree(git) : then, now}})
                        .output,
                    none, changes);
  const StagedTree tree(review, review.project());
  std::erase_if(changes, [&](const CommittedChange& change) {
    const TreeEntry host = entry_at(tree.host(), change.path);
    return (host.exists() && host.changed < review.first_started) ||
           change.before.mode == "160000" || change.after.mode == "160000" ||
           !is_plain_path(change.path) || is_denied(change.path);
  });
  std::set<std::string> ids;
  for (const CommittedChange& change : changes) {
    if (change.before.is_blob()) ids.insert(change.before.id);
  }
  const TextMap blobs = git.read_objects(ids);
  StageBases bases = read_bases(review, review.project());
  Originals originals(review);
  const HeldSignals signals;  // without its base, such a file would pass for the run's
  for (const auto& [path, before, after] : changes) {
    const TreeEntry host = entry_at(tree.host(), path);
    if (tree.source_of(path) != tree.host() || host.is_folder() ||
        (before.is_blob() ? !blobs.contains(before.id) : !host.exists())) {
      continue;
    }
    const std::string content = value_or_empty(blobs, before.id);
    pin_in_stage(tree, path, entry_of_blob(before, host), content, bases);
    if (before.is_blob()) originals.keep(path, content);
  }
  write_bases(review, review.project(), bases);
}

}  // namespace corral::workspace
