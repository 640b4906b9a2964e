#include "workspace/stage/pending.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/path.h"

namespace corral {

bool NamedPaths::is_all() const {
  return paths.empty() || std::ranges::count(paths, "") > 0;
}

bool NamedPaths::covers(const std::string& path) const {
  return paths.empty() ||
         std::ranges::any_of(paths, [&](const std::string& name) { return is_within(path, name); });
}

bool NamedPaths::names(const std::string& path, const Hold& hold) const {
  return std::ranges::any_of(paths, [&](const std::string& name) {
    return is_within(path, name) && is_within(name, hold.root);
  });
}

void PendingChanges::require(const NamedPaths& named) const {
  for (const std::string& name : named.paths) {
    bool is_found = name.empty();
    for (const FileChange& change : files.changes) is_found |= is_within(change.path, name);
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

}  // namespace corral
