#include "workspace/git/commits.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/git_names.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/text.h"
#include "host/guard_list.h"
#include "workspace/git/loose_work.h"
#include "workspace/git/merge_check.h"
#include "workspace/git/shown_through.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxMovedBranches = 200;

// git looks a short name up among the tags first, then the branches, then the remotes.
bool hides_ref(const RefChange& made, const std::string& other) {
  const bool is_tag = made.name.starts_with("refs/tags/");
  if (!other.ends_with(std::string_view(made.name).substr(made.name.rfind('/') + 1))) return false;
  return other == "refs/remotes/" + made.short_name() ||
         (is_tag && other == "refs/heads/" + made.short_name());
}

// A ref is a file, perhaps on a file system that ignores letter case.
bool clashes_with_ref(const std::string& name, const std::string& other) {
  return is_within(name, other) || is_within(other, name) ||
         (name.size() == other.size() && host::fold_case(name) == host::fold_case(other));
}

void describe_staging(const StagedInGit& staged, std::vector<std::string>& notes) {
  if (staged.files > 0) {
    notes.push_back(fmt::format("the run's git add of {}: what it did not commit arrives unstaged",
                                count_of(staged.files, "file")));
  }
  if (staged.untracked.empty()) return;
  const std::size_t others = staged.untracked.size() - 1;
  notes.push_back(fmt::format("the run's git rm --cached of {}{}: git goes on tracking that",
                              staged.untracked.front(),
                              others > 0 ? " and " + count_of(others, "other file") : ""));
}

std::vector<std::string> left_commits(const RepositoryPair& pair, const TextMap& ledger) {
  std::vector<std::string> left = find_left_commits(pair.staged, pair.host, pair.place);
  std::erase_if(left, [&](const std::string& id) { return ledger.contains("ref:" + id); });
  return left;
}

class RefComparison {
 public:
  RefComparison(const Review& review, const TextMap& ledger, const StagedTree& project,
                ScratchGit& git, CommitChanges& found)
      : review_(review),
        ledger_(ledger),
        project_(project),
        git_(git),
        found_(found),
        pair_(review) {}

  void compare() {
    found_.host = pair_.host_refs;
    found_.not_carried = describe_not_carried(pair_, ledger_);
    TextMap moved = moved_refs(review_, ledger_, pair_.staged_refs, found_.host);
    if (const std::string head = value_or_empty(moved, "HEAD"); head.starts_with(kSymbolicRef)) {
      follow_switch(head);
      moved.erase("HEAD");
    }
    if (const std::string head = value_or_empty(pair_.staged_refs, "HEAD");
        head.starts_with(kSymbolicRef) && found_.head.empty() &&
        head != value_or_empty(found_.host, "HEAD")) {
      found_.left_branch = head.substr(kSymbolicRef.size());
    }
    const std::vector<ReflogEntry> stashes = find_new_stashes(pair_, ledger_);
    std::vector<std::string> left = left_commits(pair_, ledger_);
    // The host could neither finish nor abort what has taken HEAD off its branch.
    if (moved.contains("HEAD") && is_detached_by_stopped_operation(pair_)) {
      const std::string id = moved.extract("HEAD").mapped();
      if (!ledger_.contains("ref:" + id) && std::ranges::count(left, id) == 0) left.push_back(id);
    }
    std::vector<std::string> loose = left;
    for (const ReflogEntry& stash : stashes) loose.push_back(stash.new_id);
    if (!moved.empty() || !loose.empty()) import(moved, loose);
    add_refs(moved);
    for (const ReflogEntry& stash : stashes) add_loose(kStashRef, stash.new_id, "", stash.message);
    add_left_commits(left);
    add_staged_content();
  }

 private:
  void follow_switch(const std::string& head) {
    const bool is_taken = is_checked_out_elsewhere(head);
    if (user_stands_still() && !is_taken) {
      found_.head = head;
      return;
    }
    found_.not_carried.push_back(fmt::format(
        "the run's switch to {}, as {}; you stay on your branch",
        RefChange{head.substr(kSymbolicRef.size())}.short_name(),
        is_taken ? "another work tree has it" : "you have committed or switched since"));
  }

  void add_refs(const TextMap& moved) {
    std::vector<std::string> tags;
    for (const auto& [name, id] : moved) {
      name.starts_with("refs/tags/") ? tags.push_back(id) : add_branch(name, id);
    }
    if (tags.empty()) return;
    // A fetch can bring hundreds, so they are judged together.
    NewHistory history = inspect_history(review_, project_, git_, tags, found_.host, "");
    for (const auto& [name, id] : moved) {
      if (!name.starts_with("refs/tags/")) continue;
      add({name, id, id, RefChange::How::Create, history,
           found_.host.contains(name) ? "you have a tag of that name" : ""});
      history = {.holds = history.holds};
    }
  }

  void add_loose(const std::string& name, const std::string& id, const std::string& obstacle,
                 const std::string& message = "") {
    RefChange change{.name = name,
                     .staged = id,
                     .target = id,
                     .obstacle = obstacle,
                     .is_loose = true,
                     .message = message};
    change.history = inspect_history(review_, project_, git_, {id}, found_.host, "");
    add(std::move(change));
  }

  void add_left_commits(const std::vector<std::string>& left) {
    for (const std::string& id : left) {
      std::string lines = revisions({id}, found_.host);
      for (const RefChange& ref : found_.refs) lines += "^" + ref.staged + "\n";
      for (const std::string& other : left) lines += other == id ? "" : "^" + other + "\n";
      if (!git_.run({{"rev-list", "-1", "--stdin"}, lines}).empty())
        add_loose("HEAD", id, "the run left it on no branch");
    }
  }

  void add_staged_content() {
    const StagedInGit staged = find_staged_in_git(pair_, project_, git_);
    describe_staging(staged, found_.not_carried);
    if (!is_object_id(staged.commit) || ledger_.contains("ref:" + staged.commit)) return;
    // Its trees are in the scratch repository already, and the import checks them with the rest.
    import({}, {staged.commit});
    add_loose("refs/index", staged.commit, "it has content that was only in git's index");
  }

  void import(const TextMap& moved, const std::vector<std::string>& loose) {
    std::vector<std::string> tips = loose;
    std::vector<std::string> branch_tips = loose;
    for (const auto& [name, id] : moved) {
      tips.push_back(id);
      if (!name.starts_with("refs/tags/")) branch_tips.push_back(id);
    }
    if (branch_tips.size() > kMaxMovedBranches) {
      throw Error(fmt::format("the run left more than {} branches and stashes", kMaxMovedBranches));
    }
    import_objects(git_, pair_.staged_objects(), tips, found_.host);
    if (branch_tips.empty()) return;
    const std::string kinds =
        git_.run({{"cat-file", "--batch-check=%(objecttype)"}, join(branch_tips, "\n") + "\n"});
    for (const std::string_view kind : split(kinds, '\n')) {
      if (kind != "commit") throw Error("a branch names something that is not a commit");
    }
  }

  [[nodiscard]] bool user_stands_still() const {
    const std::string head = base_of_ref(review_, ledger_, "HEAD");
    return head == value_or_empty(found_.host, "HEAD") &&
           (!head.starts_with(kSymbolicRef) ||
            base_of_ref(review_, ledger_, head.substr(kSymbolicRef.size())) ==
                head_commit(found_.host));
  }

  [[nodiscard]] bool is_checked_out_elsewhere(const std::string& head) const {
    const std::string others = join_path(pair_.place.common, "worktrees");
    std::vector<std::string> folders = {pair_.place.common};
    for (const std::string& name : pair_.host.names(others))
      folders.push_back(join_path(others, name));
    return std::ranges::any_of(folders, [&](const std::string& folder) {
      return folder != pair_.place.own &&
             trim(pair_.host.content(join_path(folder, "HEAD"), 4096).value_or("")) == head;
    });
  }

  // Empty if the two conflict, or git is older than 2.38.
  std::string merge(const RefChange& change, const std::string& ours) {
    GitCall call{{"merge-tree", "--write-tree"}};
    // Each side has made the first commit of a new repository.
    if (head_commit(review_.refs).empty()) call.words.emplace_back("--allow-unrelated-histories");
    call.words.insert(call.words.end(), {ours, change.staged});
    const sandbox::ToolResult tree = git_.attempt(call);
    const std::string merged(trim(tree.output));
    if (tree.status != 0 || drops_an_edit(git_, ours, change.staged, merged) ||
        drops_an_edit(git_, change.staged, ours, merged) ||
        merges_forbidden_file(git_, project_.host(), ours, change.staged)) {
      return "";
    }
    const std::string message =
        fmt::format("Merge review {} into {}", review_.title(), change.short_name());
    return std::string(
        trim(git_.run({{"commit-tree", "-p", ours, "-p", change.staged, "-m", message, merged}})));
  }

  // False if the host's branch has it all already.
  bool relate(RefChange& change, const std::string& ours) {
    const std::string counts =
        git_.run({{"rev-list", "--left-right", "--count", ours + "..." + change.staged}});
    const std::string base = base_of_ref(review_, ledger_, change.name);
    const bool user_moved = ours != base;
    if (user_moved && counts.ends_with("\t0\n")) {
      if (!base.empty() && !is_ancestor(git_, base, change.staged)) {
        found_.not_carried.push_back(
            fmt::format("the run's reset of {}, as you have moved it since", change.short_name()));
      }
      return false;
    }
    // A merge would bring back what the user has reset, amended or rebased away.
    if (user_moved && !base.empty() && !is_ancestor(git_, base, ours)) {
      change.obstacle = "it builds on commits that you have since rewritten or dropped";
    } else if (const std::string path =
                   find_shown_through(review_, git_, base, ours, change.staged);
               !path.empty()) {
      change.obstacle = "it took in the " + path + " that you had checked out during the run";
    } else if (const std::string undone = find_undone(review_, git_, base, ours, change.staged);
               !undone.empty()) {
      change.obstacle = "it would undo what you committed to " + undone + " during the review";
    } else if (counts.starts_with("0\t")) {
      change.how = RefChange::How::Advance;
    } else if (!user_moved) {
      change.how = RefChange::How::Rewrite;
    } else if (const std::string merged = merge(change, ours); !merged.empty()) {
      change.how = RefChange::How::Merge;
      change.target = merged;
    } else {
      change.obstacle = "it does not merge with your own commits";
    }
    return true;
  }

  void add_branch(const std::string& name, const std::string& id) {
    RefChange change{name, id, id};
    const bool is_branch = name.starts_with("refs/heads/");
    const std::string ours = is_branch ? value_or_empty(found_.host, name) : "";
    if (!ours.empty() && !relate(change, ours)) return;
    if (name.starts_with("refs/notes/")) change.obstacle = "it holds the run's notes";
    if (name == "HEAD" && !user_stands_still()) change.obstacle = "it is on no branch";
    if (is_branch && is_checked_out_elsewhere(std::string(kSymbolicRef) + name)) {
      change.obstacle = "another work tree has it checked out";
    }
    const bool becomes_head = name == "HEAD" || found_.head == std::string(kSymbolicRef) + name;
    const std::string from = ours.empty() && becomes_head ? head_commit(found_.host) : ours;
    change.history = inspect_history(review_, project_, git_, {change.target}, found_.host,
                                     change.obstacle.empty() ? from : "");
    if (change.how == RefChange::How::Merge)
      change.history.commits.erase(change.history.commits.begin());
    add(std::move(change));
  }

  // A side branch that holds anything but this ref's earlier held commits is never replaced.
  [[nodiscard]] std::string side_name(const RefChange& change) const {
    const std::string name = fmt::format("refs/{}/corral/{}/{}",
                                         change.name.starts_with("refs/tags/") ? "tags" : "heads",
                                         review_.id(), change.short_name());
    const std::string there = value_or_empty(found_.host, name);
    const bool is_free = there.empty() || there == change.staged ||
                         (there == value_or_empty(ledger_, "side:" + change.name) &&
                          found_.host["HEAD"] != std::string(kSymbolicRef) + name);
    return is_free && !change.is_loose ? name : fmt::format("{}-{:.7}", name, change.staged);
  }

  void add(RefChange change) {
    change.side = side_name(change);
    const bool is_new =
        change.name != "HEAD" && !change.is_loose && !found_.host.contains(change.name);
    for (const auto& [name, id] : found_.host) {
      if (is_new && (clashes_with_ref(change.name, name) || hides_ref(change, name))) {
        change.obstacle = "its name clashes with " + name;
      }
    }
    std::erase_if(change.history.holds, [&](const auto& hold) {
      return value_or_empty(ledger_, "named:" + hold.first) == review_.runs.back();
    });
    change.is_held = change.obstacle.empty() && !change.history.holds.empty();
    found_.refs.push_back(std::move(change));
  }

  const Review& review_;
  const TextMap& ledger_;
  const StagedTree& project_;
  ScratchGit& git_;
  CommitChanges& found_;
  RepositoryPair pair_;
};

}  // namespace

std::string RefChange::short_name() const {
  for (const std::string_view prefix : {"refs/heads/", "refs/tags/", "refs/"}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return "detached";
}

CommitChanges compare_refs(const Review& review, const TextMap& ledger, const StagedTree& project,
                           ScratchGit& git) {
  CommitChanges found;
  if (git_place_of(review).overlay == nullptr) return found;
  try {
    RefComparison(review, ledger, project, git, found).compare();
  } catch (const Error& error) {
    found = {.problem = error.what()};
  }
  return found;
}

GitWork find_git_work(const Review& review, const host::Locations& locations,
                      bool has_file_changes) {
  if (git_place_of(review).overlay == nullptr) return {};
  const RepositoryPair pair(review);
  const TextMap ledger = read_ledger(review);
  GitWork work{.not_carried = describe_not_carried(pair, ledger)};
  for (const auto& [name, value] : moved_refs(review, ledger, pair.staged_refs, pair.host_refs))
    work.refs.push_back(value.starts_with(kSymbolicRef) ? value : name);
  work.refs.insert(work.refs.end(), find_new_stashes(pair, ledger).size(), kStashRef);
  work.refs.insert(work.refs.end(), left_commits(pair, ledger).size(), "HEAD");
  if (!work.refs.empty() || has_file_changes) return work;
  ScratchGit git(locations, review.common_folder);
  const StagedInGit staged = find_staged_in_git(pair, StagedTree(review, review.project()), git);
  if (!staged.commit.empty()) work.refs.emplace_back("refs/index");
  if (work.refs.empty()) describe_staging(staged, work.not_carried);
  return work;
}

}  // namespace corral::workspace
