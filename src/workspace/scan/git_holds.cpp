#include "workspace/scan/git_holds.h"

#include <set>

#include "base/files.h"
#include "base/path.h"
#include "git/repository.h"
#include "workspace/git/scratch_git.h"

namespace corral {
namespace {

std::string work_tree_around(const std::string& path, const std::string& project) {
  if (!is_within(path, project)) return "";
  for (std::string_view folder = parent_of(path); is_within(folder, project);
       folder = parent_of(folder)) {
    if (has_entry(join_path(folder, ".git"))) return std::string(folder);
    if (folder == project) break;
  }
  return "";
}

}  // namespace

bool is_index_locked(const Places& places, const std::string& path) {
  const std::string tree = work_tree_around(path, places.project);
  const std::string folder = tree.empty() ? "" : find_repository(tree).git_folder;
  return !folder.empty() && has_entry(join_path(folder, "index.lock"));
}

std::map<std::string, std::string> read_tracked_versions(const Places& places,
                                                         const std::vector<std::string>& paths) {
  constexpr std::string_view kInIndex = ":0:";
  std::map<std::string, std::set<std::string>> names;
  for (const std::string& path : paths) {
    const std::string tree = work_tree_around(path, places.project);
    if (!tree.empty()) names[tree].insert(std::string(kInIndex).append(relative_to(path, tree)));
  }
  std::map<std::string, std::string> versions;
  for (const auto& [tree, asked] : names) {
    const Repository repository = find_repository(tree);
    const std::string index = join_path(repository.git_folder, "index");
    if (repository.git_folder.empty() || !has_entry(index)) continue;
    try {
      ScratchGit git(places, repository.common_folder);
      for (auto& [name, content] : git.read_objects(asked, index)) {
        versions[join_path(tree, name.substr(kInIndex.size()))] = std::move(content);
      }
    } catch (const Error&) {
      continue;  // its files are then masked, which the launch says
    }
  }
  return versions;
}

}  // namespace corral
