#include "workspace/guard/state.h"

#include <algorithm>

#include "base/path.h"

namespace corral::workspace {

GuardState::GuardState(const plan::GuardSpec& plan, host::Locations where,
                       const record::StoredRun& run, FileMoment start)
    : locations(std::move(where)),
      scope(plan),
      known(run.project_state, start),
      baseline{scope, known, start},
      holder(run),
      folder(run) {}

void GuardState::add_problem(std::string text) {
  constexpr std::size_t kMaxProblems = 100;
  if (problems.size() < kMaxProblems && std::ranges::count(problems, text) == 0) {
    problems.push_back(std::move(text));
  }
}

void GuardState::note_repositories() {
  for (const auto& [path, file] : known.all()) {
    const std::size_t at = (path + "/").find("/.git/");
    const bool is_earlier = !file.was_kept || file.stamp.changed < baseline.start;
    if (at != std::string::npos && is_earlier) earlier_repositories.insert(path.substr(0, at));
  }
  for (const auto& [path, area] : scope.plan().areas) {
    if (name_of(path) == ".git") earlier_repositories.emplace(parent_of(path));
  }
}

std::vector<FolderMove> GuardState::follow_moves() {
  std::vector<FolderMove> found = scope.follow_moves();
  for (const FolderMove& move : found) {
    known.move(move);
    history.move(move);
    moves.push_back(move);
  }
  return found;
}

}  // namespace corral::workspace
