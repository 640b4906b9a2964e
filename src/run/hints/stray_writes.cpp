#include "run/hints/stray_writes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>
#include <deque>
#include <iterator>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "host/guard_list.h"

namespace corral::run {
namespace {

constexpr std::size_t kMostStraysNamed = 5;
constexpr std::size_t kMostEntriesLookedAt = 1000;

// Tools keep their own files there, as they do under the home's hidden names.
constexpr auto kToolFolders = std::to_array<std::string_view>({"go", "Library", "sdk", "snap"});

std::vector<std::string> changed_entries(const std::string& path, workspace::FileMoment start,
                                         bool with_hidden) {
  const Fd folder = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  std::vector<std::string> names;
  if (!folder) return names;
  std::size_t count = 0;
  for (const FolderEntry& entry : read_folder(folder).value_or(std::vector<FolderEntry>())) {
    struct stat status {};
    if ((with_hidden || !entry.name.starts_with('.')) && ++count <= kMostEntriesLookedAt &&
        fstatat(folder.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        workspace::has_changed_since(status, start)) {
      names.push_back(entry.name);
    }
  }
  std::ranges::sort(names);
  return names;
}

bool is_corrals_doing(const plan::Plan& plan, const std::string& path) {
  const auto is_copy = [&](const auto& file) {
    return is_within(join_path(plan.locations.home, file.first), path);
  };
  return std::ranges::any_of(
             plan.launch.mounts,
             [&](const plan::Mount& mount) { return is_within(mount.path, path); }) ||
         std::ranges::any_of(plan.launch.home_files.carried, is_copy) ||
         std::ranges::any_of(plan.launch.home_files.fresh, is_copy) ||
         std::ranges::any_of(plan.launch.home_files.first, is_copy);
}

// As the sandbox sees them.
std::vector<std::string> written_beside_project(const plan::Plan& plan, const plan::Mount& home,
                                                workspace::FileMoment start) {
  std::vector<std::string> paths;
  for (std::string_view folder = parent_of(plan.locations.project); is_within(folder, home.path);
       folder = parent_of(folder)) {
    const bool is_home = folder == home.path;
    const std::string kept = normalise(join_path(home.source, relative_to(folder, home.path)));
    for (const std::string& name : changed_entries(kept, start, !is_home)) {
      std::string path = join_path(folder, name);
      if ((is_home && std::ranges::count(kToolFolders, name) > 0) || is_corrals_doing(plan, path)) {
        continue;
      }
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

Error stray_files(const plan::Plan& plan, const plan::Mount& home,
                  const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  std::vector<Fix> fixes;
  for (const std::string& path : paths) {
    if (names.size() == kMostStraysNamed) break;
    names.push_back(shell_quote(abbreviate(path, plan.locations.home).substr(2)).insert(0, "~/"));
    const std::string kept = join_path(home.source, relative_to(path, home.path));
    std::ranges::move(ways_to_fetch(kept, path), std::back_inserter(fixes));
  }
  if (paths.size() > names.size()) {
    fixes.push_back({fmt::format("{} more in", paths.size() - names.size()), home.source});
  }
  return Error("written in the sandbox's own home, and not on the host: " + join(names, ", "),
               std::move(fixes));
}

void add_lost_worktrees(const std::string& git_folder, workspace::FileMoment start,
                        std::vector<Error>& all) {
  const std::string worktrees = join_path(git_folder, "worktrees");
  for (const std::string& name : changed_entries(worktrees, start, true)) {
    const std::string text =
        read_no_links(AT_FDCWD, fmt::format("{}/{}/gitdir", worktrees, name), PATH_MAX)
            .value_or("");
    const std::string link(trim(text));
    if (link.empty() || all.size() > kMostStraysNamed) continue;
    const std::string path =
        normalise(link.starts_with('/') ? link : fmt::format("{}/{}/{}", worktrees, name, link));
    if (has_entry(path)) continue;
    all.emplace_back(
        fmt::format("the git worktree {} is not on the host, yet keeps its branch checked out",
                    shell_quote(parent_of(path))),
        std::vector<Fix>{{"to free the branch instead", "git worktree prune"}});
  }
}

}  // namespace

std::vector<Fix> ways_to_fetch(const std::string& kept, const std::string& path) {
  constexpr std::size_t kMostEntriesFetched = 100'000;
  const Fd top = open_no_links(AT_FDCWD, std::string(parent_of(kept)), O_RDONLY | O_DIRECTORY);
  std::vector<std::string> guarded;
  std::deque<std::string> waiting = {std::string(name_of(kept))};
  for (std::size_t count = 0;
       !waiting.empty() && guarded.size() < kMostStraysNamed && count < kMostEntriesFetched;
       waiting.pop_front()) {
    const std::string& next = waiting.front();
    if (host::is_guarded(next)) {
      guarded.push_back(shell_quote(next));
      continue;
    }
    const Fd folder = open_no_links(top.get(), next, O_RDONLY | O_DIRECTORY);
    for (const FolderEntry& entry : read_folder(folder).value_or(std::vector<FolderEntry>())) {
      ++count;
      if (!host::is_dependency_folder(entry.name)) waiting.push_back(join_path(next, entry.name));
    }
  }
  if (!waiting.empty()) guarded.emplace_back("and any more");
  std::vector<Fix> fixes;
  if (!guarded.empty())
    fixes.push_back({"first read what the host would obey", join(guarded, ", ")});
  fixes.push_back({"to fetch it",
                   fmt::format("cp -Ri {} {}/", shell_quote(kept), shell_quote(parent_of(path)))});
  fixes.push_back({"and from then on", "--rw " + shell_quote(path)});
  return fixes;
}

std::vector<Error> find_stray_writes(const plan::Plan& plan, workspace::FileMoment start) {
  std::vector<Error> all;
  if (plan.platform != host::Platform::Linux) return all;
  const plan::Mount* home = plan::mount_at(plan.launch.mounts, parent_of(plan.locations.project));
  if (home != nullptr && home->kind == plan::Mount::Kind::Home) {
    const std::vector<std::string> paths = written_beside_project(plan, *home, start);
    if (!paths.empty()) all.push_back(stray_files(plan, *home, paths));
  }
  std::set<std::string> git_folders = {join_path(plan.locations.project, ".git")};
  for (const std::string& grant : plan::writable_grants(plan.launch)) {
    if (grant.ends_with(".git")) git_folders.insert(grant);
  }
  for (const std::string& folder : git_folders) add_lost_worktrees(folder, start, all);
  return all;
}

}  // namespace corral::run
