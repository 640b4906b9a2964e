#include "run/prepare/find_named.h"

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::run {
namespace {

struct NamedSearch {
  const std::string& top;
  const policy::Names& names;
  std::size_t depth;
  std::vector<std::string> found;

  // `below` is relative to the top, and `level` counts the names of its entries.
  void search(const std::string& below, std::size_t level) {
    const auto entries = list_folder(AT_FDCWD, join_path(top, below));
    if (!entries) return;
    for (const FolderEntry& entry : *entries) {
      const std::string path = join_path(below, entry.name);
      const std::string lower = "/" + lowercase(path);
      const auto ends_path = [&](std::string_view name) {
        return lower.ends_with("/" + std::string(name));
      };
      const auto leads_on = [&](std::string_view name) {
        return name.starts_with(lower.substr(1) + "/");
      };
      if (std::ranges::any_of(names, ends_path)) {
        found.push_back(join_path(top, path));
      } else if (entry.kind == FolderEntry::Kind::Folder && entry.name != "node_modules" &&
                 (level < depth || std::ranges::any_of(names, leads_on))) {
        search(path, level + 1);
      }
    }
  }
};

}  // namespace

std::vector<std::string> find_named(const std::string& folder, const policy::Names& names,
                                    std::size_t depth) {
  NamedSearch search{folder, names, depth};
  search.search("", 1);
  std::ranges::sort(search.found);
  return std::move(search.found);
}

}  // namespace corral::run
