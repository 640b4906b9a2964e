#include "cli/deleted_projects.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "host/find_locations.h"
#include "host/trust.h"
#include "host/writable_history.h"
#include "record/reader.h"
#include "record/store.h"
#include "workspace/guard/commit_log.h"
#include "workspace/review/stage/review.h"

namespace corral::cli {
namespace {

// The paths of projects whose records have been cleaned away.
constexpr const char* kProjectPathsFolder = "paths.v1";

// A disk that is not mounted leaves a folder that the user could not have deleted anything from.
bool is_deleted(std::string path) {
  if (has_entry(path) || (errno != ENOENT && errno != ENOTDIR)) return false;
  while (!has_entry(path)) path = parent_of(path);
  return access(path.c_str(), W_OK) == 0;
}

std::vector<std::string> history_if_sound(const host::Locations& locations) {
  try {
    return host::read_writable_history(locations.state);
  } catch (const Error&) {
    return {};  // the next launch says what to do about it
  }
}

// Each kind of note has a folder in the state folder, and there the name of the project's state.
std::vector<std::string> notes_about(const host::Locations& locations, const std::string& project) {
  std::vector<std::string> notes;
  for (const FolderEntry& kind : entries_of(AT_FDCWD, locations.state)) {
    std::string note = join_path(join_path(locations.state, kind.name), host::state_name(project));
    if (kind.name != "projects" && has_entry(note)) notes.push_back(std::move(note));
  }
  if (std::string log = workspace::path_of_commit_log(locations.state, join_path(project, ".git"));
      has_entry(log)) {
    notes.push_back(std::move(log));
  }
  return notes;
}

}  // namespace

DeletedProjects::DeletedProjects(const host::Locations& locations, bool of_all_projects)
    : locations_(locations) {
  if (of_all_projects) {
    for (const std::string& state : record::list_projects(locations)) learn_paths_of(state);
  } else {
    paths_.insert(locations.project);
  }
  const std::string folder = join_path(locations.state, kProjectPathsFolder);
  const std::vector<std::string> history = history_if_sound(locations);
  for (const std::string& path : paths_) {
    if (std::ranges::count(history, path) > 0 || notes_about(locations, path).empty()) continue;
    try {
      store_file(join_path(folder, host::state_name(path)), path);
    } catch (const SystemError&) {
      break;  // a clean must work on a full disk
    }
  }
  if (!of_all_projects) return;
  paths_.insert(history.begin(), history.end());
  for (const FolderEntry& note : entries_of(AT_FDCWD, folder))
    paths_.insert(read_file(join_path(folder, note.name), PATH_MAX).value_or("/"));
  for (std::string path : host::list_trusted_files(locations)) {
    while (path.starts_with('/') && path != "/") paths_.insert(path = parent_of(path));
  }
  std::erase_if(paths_, [](const std::string& path) { return !path.starts_with('/'); });
}

void DeletedProjects::learn_paths_of(const std::string& project_state) {
  for (const workspace::Review& review : workspace::list_sound_reviews(project_state))
    paths_.insert(review.project().path);
  try {
    for (const record::StoredRun& run : record::list_runs(project_state)) {
      record::RecordReader reader(run);
      reader.read_more();
      const std::string& project = reader.log().start.project;
      if (project.starts_with('/')) return void(paths_.insert(project));
    }
  } catch (const Error&) {
    return;  // a damaged record goes all the same
  }
}

std::size_t DeletedProjects::forget() const {
  std::size_t count = 0;
  std::set<std::string> gone;
  for (const std::string& path : paths_) {
    if (!is_deleted(path) || has_entry(host::with_project(locations_, path).project_state))
      continue;
    gone.insert(path);
    const std::vector<std::string> notes = notes_about(locations_, path);
    for (const std::string& note : notes)
      remove_tree(make_folders(std::string(parent_of(note))).get(), std::string(name_of(note)));
    count += notes.empty() ? 0 : 1;
  }
  if (!gone.empty()) host::shorten_writable_history(locations_.state, gone);
  return count;
}

}  // namespace corral::cli
