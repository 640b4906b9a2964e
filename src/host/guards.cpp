#include "host/guards.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/layout.h"
#include "host/guard_list.h"

namespace corral::host {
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
    guard_if_present(join_path(folder, entry), known);
  }
}

}  // namespace

void find_guarded_in_folder(const std::string& folder, const git::Repository& repository,
                            const std::string& home, const GitSettings& users,
                            std::vector<KnownPath>& known) {
  guard_listed("./", folder, known);
  for (const git::ObeyedPath& obeyed :
       git::obeyed_by_git(folder, repository, {users.includes, users.hook_folders}, home)) {
    guard_if_present(obeyed.path, known,
                     obeyed.kind == git::GitFileKind::Config ? KnownPath::Role::GitConfig
                                                             : KnownPath::Role::Guarded);
  }
}

void find_guarded_in_home(const std::string& home, std::vector<KnownPath>& known) {
  guard_listed("~/", home, known);
}

}  // namespace corral::host
