#include "git/repository.h"

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/config.h"

namespace corral::git {
namespace {

std::string follow(std::string_view folder, std::string_view path) {
  return resolve(path_from(folder, path)).path;
}

// What follows a NUL would count when paths are compared, but not when one is opened.
std::string first_line_of(const std::string& path) {
  const std::string text = read_file(path, kMaxGitFileBytes).value_or("");
  return std::string(
      trim(std::string_view(text).substr(0, std::min(text.find('\n'), text.find('\0')))));
}

bool is_repository(std::string_view folder) {
  return resolve(join_path(folder, "HEAD")).kind == FileKind::File &&
         resolve(join_path(folder, "objects")).kind == FileKind::Folder;
}

bool is_worktree_of(const std::string& git_folder, const std::string& dot_git) {
  const std::string back = first_line_of(join_path(git_folder, "gitdir"));
  return name_of(parent_of(git_folder)) == "worktrees" && follow(git_folder, back) == dot_git;
}

bool is_submodule_of(const std::string& git_folder, const std::string& work_tree) {
  const auto config = read_file(join_path(git_folder, "config"), kMaxGitFileBytes);
  return std::ranges::any_of(parse_git_config(config.value_or("")), [&](const GitSetting& setting) {
    return setting.section == "core" && setting.key == "worktree" &&
           follow(git_folder, setting.value) == work_tree;
  });
}

}  // namespace

Repository find_repository(const std::string& work_tree) {
  const std::string dot_git = join_path(work_tree, ".git");
  const ResolvedPath found = resolve(dot_git);
  if (found.kind == FileKind::Folder && is_within(found.path, work_tree)) {
    return {found.path, found.path};
  }
  if (found.kind != FileKind::File || !found.links.empty()) return {};

  // A sandbox may have written this file, so it counts only if the repository points back. The
  // common folder comes from where that lies, not from its own `commondir` file.
  constexpr std::string_view kPrefix = "gitdir:";
  const std::string line = first_line_of(dot_git);
  if (!line.starts_with(kPrefix)) return {};
  const std::string named = follow(work_tree, trim(std::string_view(line).substr(kPrefix.size())));
  if (is_within(named, work_tree)) return {named, named};
  const std::string common(parent_of(parent_of(named)));
  if (is_worktree_of(named, dot_git) && is_repository(common)) return {named, common};
  if (is_submodule_of(named, work_tree) && is_repository(named)) return {named, named};
  return {.unproven = named};
}

std::vector<std::string> find_head_logs(const std::string& git_folder) {
  constexpr std::size_t kMostLogs = 32;
  constexpr std::size_t kMostFolders = 256;
  std::vector<std::string> logs = {join_path(git_folder, "logs/HEAD")};
  // A submodule's name may have slashes in it.
  std::vector<std::string> folders = {join_path(git_folder, "modules")};
  for (std::size_t at = 0; at < std::min(folders.size(), kMostFolders); ++at) {
    const Fd folder = open_no_links(AT_FDCWD, folders[at], O_RDONLY | O_DIRECTORY);
    if (!folder) continue;
    for (const FolderEntry& entry : entries_if_listed(folder.get())) {
      if (entry.kind != FolderEntry::Kind::Folder || logs.size() == kMostLogs) continue;
      const std::string inner = join_path(folders[at], entry.name);
      const bool is_repository = has_entry(join_path(inner, "HEAD"));
      if (is_repository) logs.push_back(join_path(inner, "logs/HEAD"));
      folders.push_back(is_repository ? join_path(inner, "modules") : inner);
    }
  }
  return logs;
}

}  // namespace corral::git
