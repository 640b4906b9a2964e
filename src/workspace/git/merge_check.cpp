#include "workspace/git/merge_check.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "workspace/git/history.h"

namespace corral {
namespace {

std::set<std::string> paths_between(ScratchGit& git, const std::string& from, const std::string& to,
                                    const std::string& kinds) {
  const std::string names = git.run({{"diff-tree", "-r", "-z", "--no-renames", "--name-only",
                                      "--diff-filter=" + kinds, from, to}});
  std::set<std::string> paths;
  for (const std::string_view name : split(names, '\0')) paths.emplace(name);
  return paths;
}

}  // namespace

bool drops_an_edit(ScratchGit& git, const std::string& editor, const std::string& remover,
                   const std::string& merged) {
  const std::string fork = merge_base(git, editor, remover);
  if (fork.empty()) return false;
  const std::set<std::string> removed = paths_between(git, fork, remover, "D");
  if (removed.empty()) return false;
  const std::set<std::string> edited = paths_between(git, fork, editor, "M");
  const auto is_edited = [&](const std::string& path) { return edited.contains(path); };
  const std::set<std::string> arrived = paths_between(git, remover, merged, "M");
  return std::ranges::count_if(removed, is_edited) >
         std::ssize(arrived) - std::ranges::count_if(arrived, is_edited);
}

}  // namespace corral
