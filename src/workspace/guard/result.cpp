#include "workspace/guard/result.h"

#include <set>

#include "base/error.h"
#include "base/path.h"
#include "host/find_locations.h"
#include "workspace/guard/moved_held.h"
#include "workspace/guard/state.h"

namespace corral::workspace {

GuardResult conclude_guard(GuardState& state, std::vector<std::string> changed) {
  state.approvals.save();
  try {
    state.folder.remove();
  } catch (const Error& error) {
    state.add_problem(error.what());
  }
  GuardResult result{state.locations.project};
  for (const FolderMove& move : state.moves) {
    move.apply(result.project);
    state.holder.move(move, host::with_project(state.locations, result.project).project_state);
  }
  result.held = state.holder.still_held();
  if (!result.held.empty()) note_owner_of_held(host::with_project(state.locations, result.project));
  result.problems = state.problems;
  result.removed_repositories = state.removed_repositories;
  result.saved_settings = state.saved_settings;
  for (const std::string& path : std::set(state.removed.begin(), state.removed.end())) {
    if (!has_entry(path)) result.removed.push_back(path);
  }
  std::set<std::string_view> held;
  for (const HeldFile& file : result.held) held.insert(file.path);
  std::erase_if(changed, [&](const std::string& path) {
    return held.contains(join_path(result.project, path));
  });
  result.changed = std::move(changed);
  return result;
}

}  // namespace corral::workspace
