#include "host/guards.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/references.h"
#include "host/guard_list.h"

namespace corral {
namespace {

// Links further in are left to the sweep.
constexpr std::size_t kMaxGuardedLinks = 256;

// A hook is often a link to a script elsewhere in the project.
void guard_links_in(const std::string& folder, std::vector<KnownPath>& known) {
  std::size_t count = 0;
  for (const auto& entry : entries_of(AT_FDCWD, folder)) {
    if (entry.kind != FolderEntry::Kind::Link || ++count > kMaxGuardedLinks) continue;
    ResolvedPath target = resolve(join_path(folder, entry.name));
    if (target.kind == FileKind::File) {
      known.push_back({KnownPath::Role::Guarded, std::move(target)});
    }
  }
}

void guard_if_present(const std::string& path, std::vector<KnownPath>& known,
                      KnownPath::Role role = KnownPath::Role::Guarded) {
  ResolvedPath where = resolve(path);
  if (where.kind == FileKind::Missing && where.links.empty()) return;
  if (where.kind == FileKind::Folder) guard_links_in(where.path, known);
  if (where.kind == FileKind::Folder && path.ends_with("/.husky")) {
    guard_if_present(path + "/_", known);  // for plan_husky
  }
  known.push_back({role, std::move(where)});
}

// The names in a folder, folded. Nothing if it is closed, or if asking for each would be quicker.
std::optional<std::vector<std::string>> folded_names_in(const std::string& folder) {
  constexpr off_t kLargestListed = 8 << 10;
  const Fd opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::optional<FolderListing> listing = list_if_small(opened, kLargestListed);
  if (!listing) return {};
  std::vector<std::string> names;
  names.reserve(listing->entries.size());
  for (const FolderEntry& entry : listing->entries) names.push_back(fold_case(entry.name));
  return names;
}

void guard_listed(std::string_view prefix, const std::string& folder,
                  std::vector<KnownPath>& known) {
  // Few of the list exist in any one folder, and a listing rules out the rest at once.
  constexpr std::size_t kFewEntries = 8;
  const std::vector<std::string_view> entries = guarded_entries(prefix);
  const auto names = entries.size() > kFewEntries ? folded_names_in(folder) : std::nullopt;
  for (const std::string_view entry : entries) {
    const std::string first = lowercase(entry.substr(0, entry.find('/')));
    if (names && std::ranges::count(*names, first) == 0) continue;
    const bool is_config = prefix == "git/" && entry.starts_with("config");
    guard_if_present(join_path(folder, entry), known,
                     is_config ? KnownPath::Role::GitConfig : KnownPath::Role::Guarded);
  }
}

void guard_hook_folder(const std::string& work_tree, const std::string& named,
                       std::vector<KnownPath>& known) {
  const std::string folder = path_from(work_tree, named);
  const ResolvedPath where = resolve(folder);
  if (is_within(work_tree, where.path)) return guard_listed("hook/", folder, known);
  // /dev/null is the usual way to turn hooks off.
  if (where.kind != FileKind::Device) guard_if_present(folder, known);
}

}  // namespace

void find_guarded_by_config(const std::string& work_tree, const Repository& repository,
                            const std::string& home, const GitSettings& users,
                            std::vector<KnownPath>& known) {
  for (const std::string& file : users.includes) guard_if_present(file, known);
  if (repository.git_folder.empty()) return;
  for (const std::string& folder : users.hook_folders) guard_hook_folder(work_tree, folder, known);
  std::vector<std::string> configs = {join_path(repository.common_folder, "config"),
                                      join_path(repository.git_folder, "config.worktree")};
  for (std::size_t at = 0; at < std::min(configs.size(), kMaxIncludedConfigs); ++at) {
    const std::string text = read_file(configs[at], kMaxGitFileBytes).value_or("");
    const GitReferences found = find_git_references(parse_git_config(text), configs[at], home);
    for (const std::string& folder : found.hook_folders)
      guard_hook_folder(work_tree, folder, known);
    for (const std::string& file : found.includes) {
      guard_if_present(file, known);
      configs.push_back(file);
    }
  }
}

void find_guarded_in_folder(const std::string& folder, const Repository& repository,
                            std::vector<KnownPath>& known) {
  guard_listed("./", folder, known);
  const std::string dot_git = join_path(folder, ".git");
  if (repository.git_folder != dot_git) {
    // A file or link that redirects git. A link is pinned by the paths that lead through it.
    const bool is_file = resolve(dot_git).kind == FileKind::File;
    is_file ? guard_if_present(dot_git, known) : guard_listed("git/", dot_git, known);
  }
  if (repository.git_folder.empty()) return;
  guard_listed("git/", repository.git_folder, known);
  if (repository.common_folder != repository.git_folder) {
    guard_listed("git/", repository.common_folder, known);
    // These belong to the other work trees.
    guard_if_present(join_path(repository.common_folder, "worktrees"), known);
    guard_if_present(join_path(repository.common_folder, "modules"), known);
  }
}

void find_guarded_in_home(const std::string& home, std::vector<KnownPath>& known) {
  guard_listed("~/", home, known);
}

}  // namespace corral
