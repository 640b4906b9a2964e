#include "plan/seatbelt/copies.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::plan {
namespace {

struct ProjectCopy {
  std::string original;
  std::string copy;

  [[nodiscard]] std::string moved(const std::string& path) const {
    return is_within(path, original) ? join_path(copy, relative_to(path, original)) : path;
  }
};

bool leads_to_a_copy(const Mount& mount) {
  return mount.kind == Mount::Kind::Host && !mount.source.empty() && mount.source != mount.path;
}

// What is left of a glob once `passed` has been matched, for each way in which it can be.
std::vector<std::string> glob_remainders(std::string_view glob, std::string_view passed) {
  const std::vector<std::string_view> parts = split(glob, '/');
  std::vector<std::string> remainders;
  for (auto next = parts.begin(); next != parts.end(); ++next) {
    const auto matched = *next == "**" ? next + 1 : next;
    if (policy::matches_path(join({parts.begin(), matched}, "/"), passed)) {
      remainders.push_back(join({next, parts.end()}, "/"));
    }
  }
  return remainders;
}

void repeat_patterns(const ProjectCopy& project, std::vector<SeatbeltSpec::Pattern>& patterns) {
  for (SeatbeltSpec::Pattern pattern : std::vector(patterns)) {
    for (std::string& path : pattern.exceptions) path = project.moved(path);
    if (is_within(pattern.folder, project.original)) {
      pattern.folder = project.moved(pattern.folder);
      patterns.push_back(pattern);
    } else if (is_within(project.original, pattern.folder)) {
      for (std::string& glob :
           glob_remainders(pattern.glob, relative_to(project.original, pattern.folder))) {
        patterns.push_back({pattern.hides, project.copy, std::move(glob), pattern.exceptions});
      }
    }
  }
}

std::string moved_search_path(const ProjectCopy& project, std::string_view search_path) {
  std::vector<std::string> folders;
  for (const std::string_view folder : split(search_path, ':')) {
    folders.push_back(project.moved(std::string(folder)));
  }
  return join(folders, ":");
}

}  // namespace

void work_in_copy(LaunchSpec& spec) {
  const auto first = std::ranges::find_if(spec.mounts, leads_to_a_copy);
  if (first == spec.mounts.end()) return;
  ProjectCopy project{first->path, first->source};
  while (project.original != spec.locations.project &&
         is_within(project.original, spec.locations.project)) {
    project = {std::string(parent_of(project.original)), std::string(parent_of(project.copy))};
  }

  std::vector<Mount> copied;
  for (Mount& mount : spec.mounts) {
    if (!is_within(mount.path, project.original)) {
      if (!leads_to_a_copy(mount)) continue;
      throw Error("on macOS a project whose git folder lies outside it cannot be staged",
                  {{"fix", "use --review in the repository's main work tree, or in a clone"}});
    }
    if (mount.kind == Mount::Kind::Host) mount.source.clear();
    copied.push_back(mount);
    copied.back().path = project.moved(mount.path);
    if (mount.kind == Mount::Kind::Host || mount.kind == Mount::Kind::Pin) mount.writable = false;
  }
  repeat_patterns(project, spec.seatbelt.patterns);
  // The project may lie within a folder that is writable.
  copied.push_back({Mount::Kind::Freeze, project.original});
  spec.mounts.insert(spec.mounts.end(), copied.begin(), copied.end());
  std::ranges::stable_sort(spec.mounts, path_order, &Mount::path);

  spec.command.start_folder = project.moved(spec.command.start_folder);
  spec.command.words.front() = project.moved(spec.command.words.front());
  spec.command.search_path = moved_search_path(project, spec.command.search_path);
  if (spec.command.environment.contains("PATH"))
    spec.command.environment["PATH"] = spec.command.search_path;
}

}  // namespace corral::plan
