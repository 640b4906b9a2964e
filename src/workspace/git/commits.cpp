#include "workspace/git/commits.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/guard_list.h"

namespace corral {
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
         (name.size() == other.size() && fold_case(name) == fold_case(other));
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
        place_(git_place_of(review)),
        staged_(review, *place_.layer),
        host_(place_.layer->path) {}

  void compare() {
    found_.host = read_refs(host_, place_);
    TextMap moved = moved_refs(review_, ledger_, read_refs(staged_, place_), found_.host);
    if (const std::string head = value_or_empty(moved, "HEAD"); head.starts_with(kSymbolicRef)) {
      if (user_stands_still() && !is_checked_out_elsewhere(head)) found_.head = head;
      moved.erase("HEAD");
    }
    if (moved.empty()) return;
    import(moved);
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

 private:
  void import(const TextMap& moved) {
    std::vector<std::string> tips;
    std::vector<std::string> branch_tips;
    for (const auto& [name, id] : moved) {
      tips.push_back(id);
      if (!name.starts_with("refs/tags/")) branch_tips.push_back(id);
    }
    if (branch_tips.size() > kMaxMovedBranches) {
      throw Error(fmt::format("the run moved more than {} branches", kMaxMovedBranches));
    }
    const std::string objects = join_path(place_.common, "objects");
    const bool has_objects =
        staged_.source_of(objects) == staged_.stage() && staged_.entry(objects).is_folder();
    import_objects(
        git_, has_objects ? resolve(review_.path_of(*place_.layer, "tree/" + objects)).path : "",
        tips, found_.host);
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
    const std::string others = join_path(place_.common, "worktrees");
    std::vector<std::string> folders = {place_.common};
    for (const std::string& name : host_.names(others)) folders.push_back(join_path(others, name));
    return std::ranges::any_of(folders, [&](const std::string& folder) {
      return folder != place_.own &&
             trim(host_.content(join_path(folder, "HEAD"), 4096).value_or("")) == head;
    });
  }

  // Empty if the two conflict, or git is older than 2.38.
  std::string merge(const RefChange& change, const std::string& ours) {
    const ToolResult tree = git_.attempt({{"merge-tree", "--write-tree", ours, change.staged}});
    if (tree.status != 0) return "";
    const std::string message =
        fmt::format("Merge review {} into {}", review_.title(), change.short_name());
    return std::string(trim(git_.run({{"commit-tree", "-p", ours, "-p", change.staged, "-m",
                                       message, std::string(trim(tree.output))}})));
  }

  // False if the host's branch has it all already.
  bool relate(RefChange& change, const std::string& ours) {
    const std::string counts =
        git_.run({{"rev-list", "--left-right", "--count", ours + "..." + change.staged}});
    const bool user_moved = ours != base_of_ref(review_, ledger_, change.name);
    if (user_moved && counts.ends_with("\t0\n")) return false;
    if (counts.starts_with("0\t")) {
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
    if (name == "refs/stash") change.obstacle = "it is the run's stash";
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

  void add(RefChange change) {
    const bool is_new = change.name != "HEAD" && !found_.host.contains(change.name);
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
  GitPlace place_;
  StagedTree staged_;
  StagedTree host_;
};

}  // namespace

std::string RefChange::short_name() const {
  for (const std::string_view prefix : {"refs/heads/", "refs/tags/", "refs/"}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return "detached";
}

std::string RefChange::side_name(const Review& review) const {
  return fmt::format("refs/{}/corral/{}/{}", name.starts_with("refs/tags/") ? "tags" : "heads",
                     review.id(), short_name());
}

CommitChanges compare_refs(const Review& review, const TextMap& ledger, const StagedTree& project,
                           ScratchGit& git) {
  CommitChanges found;
  if (git_place_of(review).layer == nullptr) return found;
  try {
    RefComparison(review, ledger, project, git, found).compare();
  } catch (const Error& error) {
    found = {.problem = error.what()};
  }
  return found;
}

bool has_moved_refs(const Review& review) {
  const GitPlace place = git_place_of(review);
  return place.layer != nullptr && !moved_refs(review, read_ledger(review),
                                               read_refs(StagedTree(review, *place.layer), place),
                                               read_refs(StagedTree(place.layer->path), place))
                                        .empty();
}

}  // namespace corral
