#include "host/toolchains.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/expand_glob.h"
#include "policy/glob.h"

namespace corral {
namespace {

class ToolchainFinder {
 public:
  ToolchainFinder(const Places& places, std::vector<KnownPath>& known)
      : places_(places), known_(known) {}

  void add_path_entry(const std::string& entry) {
    const std::string& home = is_within(entry, places_.home) ? places_.home : places_.named_home;
    if (!is_within(entry, home) || entry == home || is_in_project(entry)) return;
    const std::string_view relative = relative_to(entry, home);
    if (!add_listed(relative)) {
      add(entry);
      const std::string_view prefix = parent_of(entry);
      if (name_of(entry) == "bin" && prefix != home) add_siblings(prefix);
    }
    for (const FolderEntry& file : entries_of(AT_FDCWD, entry)) {
      if (file.kind == FolderEntry::Kind::Link) add_program(join_path(entry, file.name));
    }
  }

  // A script from npm needs the packages beside it.
  void add_program(const std::string& path) {
    ResolvedPath where = resolve(path);
    if (where.kind != FileKind::File || access(where.path.c_str(), X_OK) < 0) return;
    constexpr std::string_view kPackages = "/node_modules/";
    const std::size_t packages = where.path.find(kPackages);
    if (packages != std::string::npos) {
      where.path.resize(packages + kPackages.size() - 1);
      where.kind = FileKind::Folder;
    }
    const auto is_seen = [&](std::string_view place) {
      return is_in_project(place) || std::ranges::any_of(known_, [&](const KnownPath& other) {
               return (other.role == KnownPath::Role::System ||
                       other.role == KnownPath::Role::Toolchain) &&
                      is_within(place, other.where.path);
             });
    };
    if (is_seen(where.path) && std::ranges::all_of(where.links, is_seen, &Link::path)) return;
    known_.push_back({KnownPath::Role::Toolchain, std::move(where)});
  }

 private:
  [[nodiscard]] bool is_in_project(std::string_view path) const {
    return is_within(path, places_.project) && !is_within(places_.home, places_.project);
  }

  void add_siblings(std::string_view prefix) {
    for (const std::string_view line : built_in_list("prefixes")) {
      const std::vector<std::string_view> words = split(line, ' ');
      if (access(join_path(prefix, words.front()).c_str(), F_OK) < 0) continue;
      for (std::size_t index = 1; index < words.size(); ++index)
        add(join_path(prefix, words[index]));
    }
  }

  bool add_listed(std::string_view relative) {
    for (const std::string_view line : built_in_list("toolchains")) {
      const std::vector<std::string_view> words = split(line, ' ');
      if (!is_within(relative, words.front())) continue;
      for (std::size_t index = 1; index < words.size(); ++index) {
        add(join_path(places_.home, words[index]));
      }
      return true;
    }
    return false;
  }

  void add(const std::string& path) {
    if (!added_.insert(path).second) return;
    ResolvedPath where = resolve(path);
    if (where.kind == FileKind::Missing || where.blocked) return;
    if (where.kind == FileKind::Folder) hide_credentials(where.path);
    known_.push_back({KnownPath::Role::Toolchain, std::move(where)});
  }

  void hide_credentials(const std::string& folder) {
    for (const std::string_view pattern : built_in_list("credentials")) {
      std::vector<ResolvedPath> files = is_glob(pattern)
                                            ? expand_glob(folder, pattern, GlobUse::Cover)
                                            : std::vector{resolve(join_path(folder, pattern))};
      for (ResolvedPath& file : files) {
        if (file.kind == FileKind::File) {
          known_.push_back({KnownPath::Role::Credential, std::move(file)});
        }
      }
    }
  }

  const Places& places_;
  std::vector<KnownPath>& known_;
  std::set<std::string> added_;
};

}  // namespace

void find_toolchains(const Places& places, std::string_view search_path, std::string_view program,
                     std::vector<KnownPath>& known) {
  ToolchainFinder finder(places, known);
  std::vector<std::string_view> entries = split(search_path, ':');
  std::erase_if(entries, [](std::string_view entry) { return !entry.starts_with('/'); });
  for (const std::string_view entry : entries) finder.add_path_entry(normalise(entry));
  if (program.empty() || program.find('/') != std::string_view::npos) return;
  for (const std::string_view entry : entries) {
    const std::string path = join_path(entry, program);
    if (access(path.c_str(), X_OK) == 0) return finder.add_program(path);
  }
}

}  // namespace corral
