#include "workspace/git/loose_work.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "base/files.h"
#include "base/numbers.h"
#include "base/resolve.h"
#include "base/text.h"
#include "plan/staging.h"
#include "workspace/git/index.h"
#include "workspace/git/output.h"

namespace corral::workspace {
namespace {

// By the name that marks each in git's folder.
constexpr auto kStoppedOperations = std::to_array<std::pair<const char*, const char*>>({
    {"rebase-merge", "rebase"},
    {"rebase-apply", "rebase or git am"},
    {"MERGE_HEAD", "merge"},
    {"CHERRY_PICK_HEAD", "cherry-pick"},
    {"REVERT_HEAD", "revert"},
    {"BISECT_LOG", "bisection"},
});

// Whether the stage has its own version of a file, which the host does not share.
bool differs_from_host(const RepositoryPair& pair, const std::string& path) {
  const TreeEntry staged = pair.staged.entry(path);
  if (!staged.is_file() || !pair.staged.is_staged(path)) return false;
  const TreeEntry host = pair.host.entry(path);
  return !host.is_file() || host.size != staged.size ||
         !has_same_content(pair.staged.stage_of(path), path, staged, pair.host.host(), path);
}

// As by `git rm --cached`, unless the user has done the same.
std::vector<std::string> find_untracked(const RepositoryPair& pair, const StagedTree& project,
                                        ScratchGit& git,
                                        const std::vector<CommittedChange>& changes) {
  constexpr std::string_view kInIndex = ":0:";
  std::set<std::string> names;
  for (const CommittedChange& change : changes) {
    if (change.after.mode == "000000" && project.entry(change.path).has_content()) {
      names.insert(std::string(kInIndex) + change.path);
    }
  }
  std::vector<std::string> paths;
  for (const auto& [name, content] :
       git.read_objects(names, join_path(pair.review.git_folder, "index"))) {
    paths.push_back(name.substr(kInIndex.size()));
  }
  return paths;
}

void describe_stopped(const RepositoryPair& pair, std::vector<std::string>& notes) {
  for (const auto& [name, operation] : kStoppedOperations) {
    const std::string path = join_path(pair.place.own, name);
    if (!pair.staged.entry(path).exists()) continue;
    // One that the user had stopped before the launch is not the run's.
    if (pair.staged.entry(path).modified < pair.review.first_started &&
        (pair.review.has_snapshot || pair.host.entry(path).exists())) {
      continue;
    }
    notes.push_back(fmt::format(
        "the run's unfinished {}: its files arrive as they are, with any conflict markers, but git "
        "cannot continue it outside the review",
        operation));
    return;
  }
}

void describe_refs(const RepositoryPair& pair, const TextMap& ledger,
                   std::vector<std::string>& notes) {
  for (const auto& [name, id] : pair.host_refs) {
    const bool is_gone = is_carried_ref(name) && name != "HEAD" && !pair.staged_refs.contains(name);
    if (is_gone && !base_of_ref(pair.review, ledger, name).empty())
      notes.push_back(fmt::format("the run's deletion of {}: yours stays", name));
  }
  std::vector<std::string> others;
  for (const auto& [name, id] : pair.staged_refs) {
    if (!is_carried_ref(name) && name != kStashRef &&
        id != value_or_empty(pair.review.refs, name) &&
        id != value_or_empty(pair.host_refs, name)) {
      others.push_back(name);
    }
  }
  if (others.empty()) return;
  notes.push_back(fmt::format("the run's changes to {} besides branches and tags, such as {}",
                              count_of(others.size(), "ref"), others.front()));
}

std::set<std::string> stash_ids(const StagedTree& tree, const GitPlace& place) {
  std::set<std::string> ids;
  for (const ReflogEntry& stash : read_stashes(tree, place)) ids.insert(stash.new_id);
  return ids;
}

// The paths whose staged content the scratch repository, and so the host's, does not have.
std::vector<CommittedChange> with_new_content(ScratchGit& git,
                                              std::vector<CommittedChange> changes) {
  std::erase_if(changes, [](const CommittedChange& change) { return !change.after.is_blob(); });
  if (changes.empty()) return changes;
  std::string ids;
  for (const CommittedChange& change : changes) ids += change.after.id + "\n";
  const std::string answer = git.run({{"cat-file", "--batch-check"}, ids});
  std::set<std::string_view> missing;
  for (const std::string_view line : split(answer, '\n')) {
    if (line.ends_with(" missing")) missing.insert(line.substr(0, line.find(' ')));
  }
  std::erase_if(changes,
                [&](const CommittedChange& change) { return !missing.contains(change.after.id); });
  return changes;
}

bool are_in_files(const Review& review, const StagedTree& project, ScratchGit& git,
                  const std::vector<CommittedChange>& changes) {
  const std::string stage = resolve(review.path_of(review.project(), "tree")).path;
  const std::string base = resolve(review.path_of(review.project(), "base")).path;
  GitCall hash{{"hash-object", "--no-filters", "--stdin-paths"}, "", {}, {stage}};
  if (project.base() >= 0) hash.readable.push_back(base);
  std::string ids;
  for (const CommittedChange& change : changes) {
    const TreeEntry entry = project.entry(change.path);
    if (!entry.has_content()) return false;
    if (entry.is_link() || !project.is_staged(change.path)) continue;
    const bool is_frozen = project.source_of(change.path) == project.base();
    hash.input += git_quoted(join_path(is_frozen ? base : stage, change.path)) + "\n";
    ids += change.after.id + "\n";
  }
  return ids.empty() || git.attempt(hash).output == ids;
}

}  // namespace

RepositoryPair::RepositoryPair(const Review& source)
    : review(source),
      place(git_place_of(source)),
      staged(source, *place.overlay),
      host(place.overlay->path),
      staged_refs(read_refs(staged, place)),
      host_refs(read_refs(host, place)) {}

std::vector<std::string> RepositoryPair::staged_objects() const {
  const std::string objects = join_path(place.common, "objects");
  std::vector<std::string> folders;
  for (const auto& [top, name] :
       {std::pair(staged.stage(), "tree/"), std::pair(staged.base(), "base/")}) {
    if (entry_at(top, objects).is_folder())
      folders.push_back(resolve(review.path_of(*place.overlay, name + objects)).path);
  }
  return folders;
}

std::vector<ReflogEntry> find_new_stashes(const RepositoryPair& pair, const TextMap& ledger) {
  std::set<std::string> known = stash_ids(pair.host, pair.place);
  known.insert(pair.review.stashes.begin(), pair.review.stashes.end());
  known.insert(base_of_ref(pair.review, ledger, kStashRef));
  std::vector<ReflogEntry> stashes;
  for (ReflogEntry& stash : read_stashes(pair.staged, pair.place)) {
    if (!ledger.contains("ref:" + stash.new_id) && known.insert(stash.new_id).second)
      stashes.push_back(std::move(stash));
  }
  return stashes;
}

bool may_have_staged_content(const RepositoryPair& pair) {
  const std::string index = join_path(pair.place.own, "index");
  if (!differs_from_host(pair, index)) return false;
  // Its header counts its entries.
  constexpr std::size_t kHeaderBytes = 12;
  const auto header = [&](int top) {
    std::string bytes(kHeaderBytes, '\0');
    const Fd file = open_no_links(top, index, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return read(file.get(), bytes.data(), bytes.size()) < 0 ? "" : bytes;
  };
  return !pair.staged_objects().empty() ||
         header(pair.staged.stage_of(index)) != header(pair.host.host());
}

StagedInGit find_staged_in_git(const RepositoryPair& pair, const StagedTree& project,
                               ScratchGit& git) {
  if (!may_have_staged_content(pair)) return {};
  const std::string path = join_path(pair.place.own, "index");
  copy_entry(pair.staged.stage_of(path), path, pair.staged.entry(path), git.top(), "staged-index");
  const std::vector<std::string> objects = pair.staged_objects();
  const auto ask = [&](std::vector<std::string> words) {
    // A fixed date gives the same commit each time that the review is looked at.
    const std::string date = fmt::format("{} +0000", pair.review.first_started / 1'000'000'000);
    return git
        .attempt({std::move(words),
                  "",
                  {{"GIT_INDEX_FILE", git.path("staged-index")},
                   {"GIT_ALTERNATE_OBJECT_DIRECTORIES", alternates_for(objects)},
                   {"GIT_AUTHOR_DATE", date},
                   {"GIT_COMMITTER_DATE", date}},
                  objects})
        .output;
  };
  const std::string head = head_commit(pair.staged_refs);
  std::vector<CommitLine> none;
  std::vector<CommittedChange> changes;
  parse_raw_changes(ask({"diff-index", "--cached", "-z", "--no-renames", "--ita-invisible-in-index",
                         "--diff-filter=u", head.empty() ? empty_tree(git) : head}),
                    none, changes);
  std::vector<std::string> untracked = find_untracked(pair, project, git, changes);
  changes = with_new_content(git, std::move(changes));
  if (are_in_files(pair.review, project, git, changes)) return {changes.size(), "", untracked};
  // Only the new content is taken, as the index of a stopped merge makes no tree.
  ask({"read-tree", head.empty() ? "--empty" : head});
  TextMap entries;
  for (const CommittedChange& change : changes)
    entries[change.path] = change.after.mode + " " + change.after.id + " 0";
  set_index_entries(git, git.path("staged-index"), entries);
  std::vector<std::string> commit = {"commit-tree", "-m", "What the run had staged in git",
                                     std::string(trim(ask({"write-tree"})))};
  if (!head.empty()) commit.insert(commit.end(), {"-p", head});
  return {changes.size(), std::string(trim(ask(commit))), std::move(untracked)};
}

bool is_detached_by_stopped_operation(const RepositoryPair& pair) {
  return std::ranges::any_of(
      std::array{"rebase-merge", "rebase-apply", "BISECT_LOG"}, [&](const char* name) {
        const std::string path = join_path(pair.place.own, name);
        return pair.staged.entry(path).exists() && !pair.host.entry(path).exists();
      });
}

TextMap find_lost_work_trees(const Review& review, const StagedTree& tree, const GitPlace& place) {
  TextMap lost;
  const std::string all = join_path(place.common, "worktrees");
  for (const std::string& name : tree.names(all)) {
    const std::string folder = join_path(all, name);
    if (entry_at(tree.host(), folder).exists()) continue;
    const std::string link(trim(tree.content(join_path(folder, "gitdir"), PATH_MAX).value_or("")));
    if (link.starts_with('/') && !is_within(link, review.project().path) && !has_entry(link))
      lost[folder] = folder_of(link);
  }
  return lost;
}

std::vector<std::string> describe_not_carried(const RepositoryPair& pair, const TextMap& ledger) {
  std::vector<std::string> notes;
  describe_stopped(pair, notes);
  describe_refs(pair, ledger, notes);
  for (const auto& [folder, path] : find_lost_work_trees(pair.review, pair.staged, pair.place)) {
    notes.push_back(fmt::format(
        "the run's work tree at {}, which went with the run: only commits on a branch arrive",
        path));
  }
  const std::set<std::string> staged = stash_ids(pair.staged, pair.place);
  const std::set<std::string> host = stash_ids(pair.host, pair.place);
  for (const std::string& id : pair.review.stashes) {
    if (!staged.contains(id) && host.contains(id))
      notes.push_back(fmt::format("the run's dropping of stash {:.7}: yours stays", id));
  }
  const std::string config = join_path(pair.place.common, "config");
  if (pair.place.overlay->name == plan::kGitOverlay && differs_from_host(pair, config) &&
      pair.staged.entry(config).modified >= pair.review.first_started) {
    notes.push_back("the run's changes to " + join_path(pair.review.common_folder, "config"));
  }
  return notes;
}

}  // namespace corral::workspace
