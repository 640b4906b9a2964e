#include "workspace/guard/result.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/path.h"
#include "git/config_merge.h"
#include "host/find_locations.h"
#include "workspace/guard/harmless.h"
#include "workspace/guard/moved_held.h"
#include "workspace/guard/state.h"

namespace corral::workspace {
namespace {

bool can_run_more(GuardState& state, const std::string& path, const std::optional<FileBody>& was) {
  const KnownFile* now = state.known.at(path);
  if (now == nullptr || !has_entry(path)) return false;
  if (!now->body) return true;
  if (now->is_git_config) {
    const std::string before = was ? was->bytes : "";
    const auto merged = git::merge_git_config(before, before, now->body->bytes, may_reach_host);
    return !merged.refused_additions.empty() || !merged.refused_removals.empty();
  }
  const auto covers = [&](const FileBody& it) { return adds_no_power(path, it, *now->body); };
  if (covers(was.value_or(FileBody{"", S_IFREG | 0777}))) return false;
  if (!state.history.versions_of(path)) state.history.wait();
  return std::ranges::none_of(state.history.versions_of(path).value_or(std::vector<FileBody>()),
                              covers);
}

std::vector<std::string> find_exposed(GuardState& state) {
  std::vector<std::string> paths;
  for (const auto& [path, was] : state.exposed) {
    try {
      if (can_run_more(state, path, was)) paths.push_back(path);
    } catch (const Error&) {
      paths.push_back(path);
    }
  }
  return paths;
}

}  // namespace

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
  if (!result.held.empty())
    note_owner_of_held(host::with_project(state.locations, result.project), result.project);
  result.exposed = find_exposed(state);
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
