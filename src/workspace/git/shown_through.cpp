#include "workspace/git/shown_through.h"

#include <map>
#include <optional>
#include <set>

#include "workspace/git/history.h"
#include "workspace/git/output.h"
#include "workspace/git/text_merge.h"

namespace corral::workspace {
namespace {

using BlobOrNone = std::optional<std::string>;

BlobOrNone blob_among(const TextMap& blobs, const std::string& name) {
  const auto found = blobs.find(name);
  return found == blobs.end() ? BlobOrNone() : found->second;
}

bool has_changes_of(ScratchGit& git, const BlobOrNone& base, const BlobOrNone& version,
                    const BlobOrNone& text) {
  if (version == text) return true;
  return version && text && includes_changes(git, base.value_or(""), *version, *text);
}

}  // namespace

std::string find_shown_through(const Review& review, ScratchGit& git, const std::string& base,
                               const std::string& ours, const std::string& theirs) {
  std::set<std::string> shown(review.shown_commits.begin(), review.shown_commits.end());
  shown.erase(base);
  shown.erase(ours);
  if (shown.empty() || base.empty()) return "";
  std::vector<CommitLine> none;
  std::vector<CommittedChange> changes;
  parse_raw_changes(git.attempt({{"diff-tree", "-r", "-z", "--no-renames", base, theirs}}).output,
                    none, changes);
  std::set<std::string> names;
  for (const CommittedChange& change : changes) {
    for (const std::string& commit : {base, ours, theirs}) names.insert(commit + ":" + change.path);
    for (const std::string& commit : shown) names.insert(commit + ":" + change.path);
  }
  const TextMap blobs = git.read_objects(names);
  for (const std::string& commit : shown) {
    for (const CommittedChange& change : changes) {
      const auto in = [&](const std::string& tree) {
        return blob_among(blobs, tree + ":" + change.path);
      };
      if (in(commit) == in(base) || has_changes_of(git, in(base), in(commit), in(ours)) ||
          !has_changes_of(git, in(base), in(commit), in(theirs))) {
        continue;
      }
      // The run has merged that commit, and so meant to have it.
      if (is_ancestor(git, commit, theirs) && !is_ancestor(git, commit, base)) break;
      return change.path;
    }
  }
  return "";
}

std::string find_undone(const Review& review, ScratchGit& git, const std::string& base,
                        const std::string& ours, const std::string& theirs) {
  if (review.has_snapshot || review.project().is_copy || ours == base) return "";
  const std::string fork = merge_base(git, ours, theirs);
  if (fork.empty() || fork == base || (!base.empty() && !is_ancestor(git, base, fork))) return "";
  std::vector<CommitLine> none;
  std::vector<CommittedChange> users;
  std::vector<CommittedChange> runs;
  parse_raw_changes(git.run({{"diff-tree", "-r", "-z", "--no-renames",
                              base.empty() ? empty_tree(git) : base, fork}}),
                    none, users);
  parse_raw_changes(git.run({{"diff-tree", "-r", "-z", "--no-renames", fork, theirs}}), none, runs);
  std::map<std::string, CommittedVersion> ended;
  for (const CommittedChange& change : runs) ended[change.path] = change.after;
  for (const auto& [path, before, after] : users) {
    const auto last = ended.find(path);
    if (last == ended.end()) continue;
    if (last->second.id == before.id) return path;
    const TextMap blobs = git.read_objects({before.id, after.id, last->second.id});
    if (!has_changes_of(git, blob_among(blobs, before.id), blob_among(blobs, after.id),
                        blob_among(blobs, last->second.id))) {
      return path;
    }
  }
  return "";
}

}  // namespace corral::workspace
