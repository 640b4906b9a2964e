#include "host/credential_stores.h"

#include <algorithm>
#include <vector>

#include "base/files.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::host {
namespace {

constexpr std::size_t kMostEntriesSearched = 20'000;

struct CredentialStores {
  std::vector<ResolvedPath> locations;
  std::vector<std::string_view> names;

  [[nodiscard]] bool has_name(std::string_view name) const {
    const std::string lower = lowercase(name);
    return std::ranges::any_of(names,
                               [&](auto pattern) { return policy::matches_name(pattern, lower); });
  }
};

CredentialStores read_credential_stores(std::string_view home) {
  CredentialStores stores;
  for (const std::string_view line : built_in_list("credential-stores")) {
    if (line.find('/') == std::string_view::npos) {
      stores.names.push_back(line);
    } else {
      stores.locations.push_back(
          resolve(line.starts_with('~') ? join_path(home, line.substr(2)) : std::string(line)));
    }
  }
  return stores;
}

// The home's own name says nothing about what lies in it.
std::optional<std::string> named_on_the_way(const CredentialStores& stores, std::string_view path,
                                            std::string_view home) {
  for (; !is_within(home, path); path = parent_of(path)) {
    if (stores.has_name(name_of(path))) return std::string(path);
  }
  return std::nullopt;
}

// The nearest entries first, through no link.
std::optional<std::string> named_within(const CredentialStores& stores, const std::string& top) {
  std::vector<std::string> folders = {top};
  std::size_t seen = 0;
  for (std::size_t at = 0; at < folders.size() && seen < kMostEntriesSearched; ++at) {
    const Fd folder = open_no_links(AT_FDCWD, folders[at], O_RDONLY | O_DIRECTORY);
    if (!folder) continue;
    for (const FolderEntry& entry : entries_of(folder.get())) {
      ++seen;
      if (stores.has_name(entry.name)) return join_path(folders[at], entry.name);
      if (entry.kind == FolderEntry::Kind::Folder) {
        folders.push_back(join_path(folders[at], entry.name));
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> credential_store_at(const std::string& path, std::string_view home) {
  const CredentialStores stores = read_credential_stores(home);
  const std::string real = resolve(path).path;
  for (const ResolvedPath& store : stores.locations) {
    const bool holds_it = store.kind != FileKind::Missing && is_within(store.path, real);
    if (!store.blocked && (holds_it || is_within(real, store.path))) return store.path;
  }
  if (auto found = named_on_the_way(stores, path, home)) return found;
  if (auto found = named_on_the_way(stores, real, home)) return found;
  return named_within(stores, real);
}

}  // namespace corral::host
