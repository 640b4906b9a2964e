#include "workspace/review/stage/pending.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/parallel_walk.h"
#include "base/path.h"
#include "host/guard_list.h"
#include "workspace/review/stage/databases.h"
#include "workspace/review/warnings/references.h"

namespace corral::workspace {
namespace {

bool is_meant_by(const std::string& path, const std::string& name) {
  return is_within(path, name) || database_of(path) == name;
}

}  // namespace

bool NamedPaths::is_all() const {
  return paths.empty() || std::ranges::count(paths, "") > 0;
}

bool NamedPaths::covers(const std::string& path) const {
  return paths.empty() || std::ranges::any_of(paths, [&](const std::string& name) {
           return is_meant_by(path, name);
         });
}

bool NamedPaths::names(const std::string& path, const Hold& hold) const {
  return std::ranges::any_of(paths, [&](const std::string& name) {
    return (is_within(path, name) && is_within(name, hold.root)) ||
           (hold.kind == Hold::Kind::Ignored && database_of(path) == name);
  });
}

Review with_nested_references(const host::Locations& locations, Review review) {
  std::set<std::string_view> names = {".git"};
  for (const std::string_view entry : host::guarded_entries("./"))
    names.insert(entry.substr(0, entry.find('/')));
  const Fd top = open_tree_folder(AT_FDCWD, review.project().path);
  std::mutex mutex;
  std::vector<std::string> found;
  walk_in_parallel({""}, [&](const std::string& path) {
    std::vector<std::string> folders;
    const Fd folder = open_no_links(top.get(), path, O_RDONLY | O_DIRECTORY);
    for (const FolderEntry& entry : entries_of(folder.get())) {
      if (entry.kind == FolderEntry::Kind::Folder && entry.name != ".git" &&
          !host::is_dependency_folder(entry.name))
        folders.push_back(join_path(path, entry.name));
      if (path.empty() || !names.contains(entry.name)) continue;
      const std::lock_guard lock(mutex);
      found.push_back(join_path(path, entry.name));
    }
    return folders;
  });
  if (!found.empty()) review.guarded = guarded_by_reference(review, locations, found);
  return review;
}

void PendingChanges::require(const NamedPaths& named) const {
  for (const std::string& name : named.paths) {
    bool is_found = name.empty();
    for (const FileChange& change : files.changes) is_found |= is_meant_by(change.path, name);
    for (const BasedPath& file : files.retimed) is_found |= is_within(file.path, name);
    for (const RefChange& ref : commits.refs) {
      for (const auto& [path, hold] : ref.history.holds) is_found |= is_within(path, name);
    }
    if (is_found) continue;
    throw Error(fmt::format("review {} has no change to {}", review.title(), name),
                {{"see its changes", "corral diff --stat " + review.title()},
                 {"or the other reviews", "corral diff --list"}});
  }
}

}  // namespace corral::workspace
