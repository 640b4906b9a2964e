#include "git/worktrees.h"

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/repository.h"

namespace corral::git {

std::string main_work_tree(const std::string& work_tree) {
  const Repository repository = find_repository(work_tree);
  const bool is_linked = repository.common_folder != repository.git_folder &&
                         name_of(repository.common_folder) == ".git";
  return is_linked ? std::string(parent_of(repository.common_folder)) : work_tree;
}

std::vector<std::string> other_work_trees(const std::string& work_tree) {
  constexpr std::size_t kMostWorkTrees = 1000;
  constexpr std::size_t kLongestPath = 4096;
  const std::string common = find_repository(work_tree).common_folder;
  std::vector<std::string> trees;
  if (common.empty()) return trees;
  const auto add = [&](const std::string& tree) {
    if (tree != work_tree && find_repository(tree).common_folder == common) trees.push_back(tree);
  };
  add(std::string(parent_of(common)));
  const std::string list = join_path(common, "worktrees");
  std::vector<FolderEntry> entries = entries_if_listed(AT_FDCWD, list);
  if (entries.size() > kMostWorkTrees) entries.resize(kMostWorkTrees);
  for (const FolderEntry& entry : entries) {
    const std::string folder = join_path(list, entry.name);
    const std::string back = read_file(join_path(folder, "gitdir"), kLongestPath).value_or("");
    if (back.empty() || back.find('\0') != std::string::npos) continue;
    add(std::string(parent_of(resolve(path_from(folder, trim(back))).path)));
  }
  return trees;
}

}  // namespace corral::git
