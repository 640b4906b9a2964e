#include "workspace/scan/git_holds.h"

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repository.h"
#include "workspace/git/scratch_git.h"

namespace corral::workspace {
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

bool is_index_locked(const host::Locations& locations, const std::string& path) {
  const std::string tree = work_tree_around(path, locations.project);
  const std::string folder = tree.empty() ? "" : git::find_repository(tree).git_folder;
  return !folder.empty() && has_entry(join_path(folder, "index.lock"));
}

std::map<std::string, std::string> read_tracked_versions(const host::Locations& locations,
                                                         const std::vector<std::string>& paths) {
  constexpr std::string_view kInIndex = ":0:";
  std::map<std::string, std::set<std::string>> names;
  for (const std::string& path : paths) {
    const std::string tree = work_tree_around(path, locations.project);
    if (!tree.empty()) names[tree].insert(std::string(kInIndex).append(relative_to(path, tree)));
  }
  std::map<std::string, std::string> versions;
  for (const auto& [tree, asked] : names) {
    const git::Repository repository = git::find_repository(tree);
    const std::string index = join_path(repository.git_folder, "index");
    if (repository.git_folder.empty() || !has_entry(index)) continue;
    try {
      ScratchGit git(locations, repository.common_folder);
      for (auto& [name, content] : git.read_objects(asked, index)) {
        versions[join_path(tree, name.substr(kInIndex.size()))] = std::move(content);
      }
    } catch (const Error&) {
      continue;  // its files are then masked, which the launch says
    }
  }
  return versions;
}

std::vector<std::string> find_in_objects(const host::Locations& locations,
                                         const std::vector<std::string>& paths) {
  constexpr std::size_t kMostLookedUp = 100;
  std::map<std::string, std::vector<std::string>> trees;
  for (const std::string& path : paths) {
    const std::string tree = work_tree_around(path, locations.project);
    if (!tree.empty() && trees[tree].size() < kMostLookedUp) trees[tree].push_back(path);
  }
  std::vector<std::string> held;
  for (const auto& [tree, files] : trees) {
    const git::Repository repository = git::find_repository(tree);
    if (repository.common_folder.empty()) continue;
    GitCall hashing{.words = {"hash-object", "--no-filters", "--stdin-paths"}, .readable = files};
    for (const std::string& path : files) hashing.input += git_quoted(path) + "\n";
    try {
      ScratchGit git(locations, repository.common_folder);
      const std::string types = git.run({{"cat-file", "--batch-check"}, git.run(hashing)});
      const std::vector<std::string_view> lines = split(types, '\n');
      for (std::size_t at = 0; at < std::min(lines.size(), files.size()); ++at) {
        if (lines[at].find(" blob ") != std::string_view::npos) held.push_back(files[at]);
      }
    } catch (const Error&) {
      continue;  // git is missing, or cannot read the repository
    }
  }
  return held;
}

}  // namespace corral::workspace
