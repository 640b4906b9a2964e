#pragma once

// Which files git reads and runs, by where they lie.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "git/references.h"
#include "git/repository.h"

namespace corral::git {

enum class GitFileKind : std::uint8_t {
  Config,
  Hooks,        // a hook, or a folder of them
  Redirection,  // it sends git to another folder
  Remotes,      // the old way to name them
  Sequence,     // of a rebase or cherry-pick that has stopped
};

struct GitFolderEntry {
  std::string_view name;  // from the git folder
  GitFileKind kind;
};

// The entries of a git folder that can make git run a program.
std::span<const GitFolderEntry> obeyed_in_git_folder();

// Whether a path from a `.git`, as its names, is such an entry there or in a git folder within it.
bool is_obeyed_below_dot_git(std::span<const std::string_view> names);

// What the names in a folder make of it.
class GitMarks {
 public:
  // The name is in lower case. False if it means nothing to git.
  bool add(std::string_view name, bool is_folder);

  [[nodiscard]] bool has_dot_git() const;
  // Also if a later run could make it one by adding only `objects`.
  [[nodiscard]] bool may_be_git_folder() const;

 private:
  unsigned marks_ = 0;
};

bool is_git_folder(const std::string& folder);
bool has_own_objects(const std::string& git_folder);  // unlike that of a linked worktree

// The entries that must be made before git takes a folder for its own.
std::span<const std::string_view> git_folder_marks();

// Whether a subfolder of a `.git` may hold, or be, the git folder of a submodule.
bool leads_to_submodules(std::string_view path);

// git runs no hook with this ending.
inline constexpr std::string_view kInertHookSuffix = ".sample";

bool is_hook_name(std::string_view name);

// The paths to guard for a core.hooksPath. Where the folder holds more than hooks, as a work tree
// does, they are the names that git runs.
std::vector<std::string> hook_paths(const std::string& folder, bool holds_more);

// What a `.git` file, or else a `commondir`, names. Nothing if git would not take it.
std::optional<std::string_view> read_redirection(std::string_view text, bool is_dot_git);

// Whether a `commondir` in that git folder is as `git worktree add` writes it.
bool is_usual_commondir(std::string_view folder, std::string_view named);

// Whether a file of the kind Sequence, with that name, has git run a program.
bool sequence_runs_a_command(std::string_view name, std::string_view text);

// The files whose content says where a repository lies, and the folders of its other work trees.
bool is_repository_link(std::string_view path);

struct ObeyedPath {
  std::string path;  // nothing need be there
  GitFileKind kind;
};

// All that git, run in a work tree, obeys: the repository's own entries, and whatever its configs
// and the user's include or name as the folder of hooks.
std::vector<ObeyedPath> obeyed_by_git(const std::string& work_tree, const Repository& repository,
                                      const GitReferences& users, const std::string& home);

// git init makes one, to learn whether the file system has links, and removes it at once.
bool is_gits_trial_link(const std::string& path);

}  // namespace corral::git
