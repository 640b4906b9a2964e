#include "workspace/review/apply/conflicts.h"

#include <unistd.h>

#include <algorithm>

#include "base/children.h"
#include "base/files.h"
#include "base/letters.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "workspace/git/text_merge.h"

namespace corral::workspace {
namespace {

constexpr const char* kToolFolder = "mergetool";

// The user's own git and tool, in a repository that holds only the three versions. The project's
// config may name the tool. $1: a folder with those, $2: the file's name, $3: git's folder or "".
constexpr const char* kMergeToolScript = R"sh(set -e
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR
cd "$1/tree"
git init -q
[ -z "$3" ] || git config include.path "$3/config"
git() { command git -c core.bare=false -c core.autocrlf=false "$@"; }
for stage in 1 2 3; do
  [ -e ../$stage ] || continue
  printf '100644 %s %s\t%s\n' "$(git hash-object -w --no-filters ../$stage)" $stage "$2"
done | git update-index --index-info
git mergetool -- "$2"
[ -z "$(git ls-files --unmerged)" ])sh";

// The run chose the name, and an editor obeys some in the folder where it starts.
std::string harmless_name(const std::string& path) {
  std::string name = last_name(path);
  std::ranges::replace_if(
      name,
      [](char letter) {
        return !is_word_with({&letter, 1}, "._-");
      },
      '_');
  return "merge-" + name.substr(name.size() - std::min<std::size_t>(name.size(), 100));
}

struct BothSides {
  std::string ours;
  std::string theirs;
};

std::optional<BothSides> read_both(const PendingChanges& pending, const FileChange& change) {
  if (!change.host.is_file() || !change.staged.is_file() || !repository_around(change.path).empty())
    return std::nullopt;
  std::optional<std::string> ours = change.before(pending.tree).content();
  std::optional<std::string> theirs = change.after(pending.tree).content();
  if (!ours || !theirs) return std::nullopt;
  return BothSides{std::move(*ours), std::move(*theirs)};
}

std::optional<std::string> ask_merge_tool(PendingChanges& pending, const FileChange& change) {
  const std::optional<BothSides> sides = read_both(pending, change);
  if (!sides) return std::nullopt;
  const Fd review = make_folders(pending.review.folder);
  remove_tree(review.get(), kToolFolder);
  const std::string folder = join_path(pending.review.folder, kToolFolder);
  const std::string name = harmless_name(change.path);
  if (change.ancestor) store_file(folder + "/1", *change.ancestor);
  store_file(folder + "/2", sides->ours);
  store_file(folder + "/3", sides->theirs);
  const std::optional<std::string> marked = marked_text(pending, change);
  store_file(folder + "/tree/" + name, marked.value_or(sides->ours));
  report("merging " + change.path + ": yours is the local version, and the run's the remote");
  const pid_t child = check(fork(), "start git mergetool");
  if (child == 0) {
    execl("/bin/sh", "sh", "-c", kMergeToolScript, "sh", folder.c_str(), name.c_str(),
          pending.review.common_folder.c_str(), nullptr);
    _exit(kExitNotFound);
  }
  std::optional<std::string> result;
  if (wait_for_child(child) == 0)
    result = read_file(folder + "/tree/" + name, 4 * kMaxInspectedBytes);
  remove_tree(review.get(), kToolFolder);
  // git takes a tool that was merely closed for a merge that worked.
  if (!result || result == marked) return std::nullopt;
  if (result->find("<<<<<<< yours") != std::string::npos)
    report("conflict in " + change.path + ": it has markers for you to resolve");
  return result;
}

}  // namespace

std::optional<std::string> marked_text(PendingChanges& pending, const FileChange& change) {
  const std::optional<BothSides> sides = read_both(pending, change);
  if (!sides || change.forbids_merge) return std::nullopt;
  return merge_with_markers(pending.git, change.ancestor.value_or(""), sides->ours, sides->theirs);
}

bool resolve_conflict(PendingChanges& pending, FileChange& change, OnConflict way) {
  if (way == OnConflict::Leave || change.host.kind == TreeEntry::Kind::Special) return false;
  if (way != OnConflict::Overwrite) {
    change.merged =
        way == OnConflict::Markers ? marked_text(pending, change) : ask_merge_tool(pending, change);
    if (!change.merged) return false;
    if (change.base.entry.usable_mode() == change.mode) change.mode = change.host.usable_mode();
  }
  change.conflict.clear();
  return true;
}

}  // namespace corral::workspace
