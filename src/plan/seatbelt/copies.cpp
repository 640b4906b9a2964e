#include "plan/seatbelt/copies.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral {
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
    if (matches_path(join({parts.begin(), matched}, "/"), passed)) {
      remainders.push_back(join({next, parts.end()}, "/"));
    }
  }
  return remainders;
}

void repeat_patterns(const ProjectCopy& project, std::vector<SeatbeltPlan::Pattern>& patterns) {
  for (SeatbeltPlan::Pattern pattern : std::vector(patterns)) {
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

void work_in_copy(Plan& plan) {
  const auto first = std::ranges::find_if(plan.mounts, leads_to_a_copy);
  if (first == plan.mounts.end()) return;
  ProjectCopy project{first->path, first->source};
  while (project.original != plan.places.project &&
         is_within(project.original, plan.places.project)) {
    project = {std::string(parent_of(project.original)), std::string(parent_of(project.copy))};
  }

  std::vector<Mount> copied;
  for (Mount& mount : plan.mounts) {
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
  repeat_patterns(project, plan.seatbelt.patterns);
  // The project may lie within a folder that is writable.
  copied.push_back({Mount::Kind::Freeze, project.original});
  plan.mounts.insert(plan.mounts.end(), copied.begin(), copied.end());
  std::ranges::stable_sort(plan.mounts, path_order, &Mount::path);

  plan.start_folder = project.moved(plan.start_folder);
  plan.command.front() = project.moved(plan.command.front());
  plan.search_path = moved_search_path(project, plan.search_path);
  if (plan.environment.contains("PATH")) plan.environment["PATH"] = plan.search_path;
}

}  // namespace corral
