#include "workspace/review/apply/times.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "base/text.h"
#include "git/repository.h"
#include "workspace/git/ignored.h"
#include "workspace/review/apply/file_search.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxNewerFiles = 10'000;
constexpr std::uint64_t kTimeOrderStep = 1000;  // in nanoseconds

using StepsByTime = std::multimap<std::uint64_t, JournalStep*>;

std::uint64_t time_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// They keep their order. Returns what to tell the user.
std::string date_now(const StepsByTime& edits, const std::string& output) {
  std::uint64_t next = time_now();
  std::uint64_t previous = 0;
  for (const auto& [time, step] : edits) {
    if (std::exchange(previous, time) != time) next += kTimeOrderStep;
    step->after.modified = next;
  }
  return "the changed files are dated now, as " + output +
         " is newer and may have been built from other versions";
}

// Those that no step replaces.
std::vector<std::string> find_files_since(int top, std::uint64_t since,
                                          const std::vector<JournalStep>& steps) {
  PathSet replaced;
  for (const JournalStep& step : steps) replaced.insert(step.path);
  const std::uint64_t now = time_now();
  return search_files(top, kMaxNewerFiles, [&](const std::string& path, const TreeEntry& entry) {
    return entry.modified >= since && entry.modified <= now && !replaced.contains(path);
  });
}

void add_time_steps(PendingChanges& pending, const NamedPaths& named, ApplyDraft& draft,
                    PathSet& ignored) {
  std::vector<std::string> paths;
  paths.reserve(pending.files.retimed.size());
  for (const BasedPath& file : pending.files.retimed) paths.push_back(file.path);
  const TextMap roots = find_ignored_in(pending.review, pending.tree, pending.git, paths);
  for (const BasedPath& file : pending.files.retimed) {
    const auto root = roots.find(file.path);
    // A stamp file must not arrive without the outputs that it stands for.
    const bool is_chosen = root == roots.end()
                               ? named.covers(file.path) || !draft.leaves_something
                               : named.names(file.path, {Hold::Kind::Ignored, root->second});
    if (!is_chosen) continue;
    if (root != roots.end()) ignored.insert(file.path);
    JournalStep step{JournalStep::Role::Time, pending.review.project().path, file.path, file.host,
                     file.host};
    step.after.modified = file.staged.modified;
    step.sets_time = true;
    draft.steps.push_back(std::move(step));
  }
}

// A file that git does not track may be a build's output.
std::string find_output_since(PendingChanges& pending, const ApplyDraft& draft,
                              std::uint64_t since) {
  const std::vector<std::string> newer = find_files_since(pending.tree.host(), since, draft.steps);
  PathSet untracked(newer.begin(), newer.end());
  if (!newer.empty() && !pending.review.git_folder.empty()) {
    const std::string index = join_path(pending.review.git_folder, "index");
    const std::string tracked = pending.git.attempt(with_index({{"ls-files", "-z"}}, index)).output;
    for (const std::string_view path : split(tracked, '\0')) untracked.erase(std::string(path));
  }
  return untracked.empty() ? "" : *untracked.begin();
}

}  // namespace

void settle_times(PendingChanges& pending, const NamedPaths& named, ApplyDraft& draft) {
  PathSet ignored;
  for (const FileChange& change : pending.files.changes) {
    if (change.hold && change.hold->folds()) ignored.insert(change.path);
  }
  if (!pending.files.retimed.empty()) add_time_steps(pending, named, draft, ignored);

  // A time outside the runs was chosen, as by `touch -d` or tar, and stays.
  const std::uint64_t now = time_now();
  StepsByTime edits;
  for (JournalStep& step : draft.steps) {
    const std::uint64_t time = step.after.modified;
    if (step.sets_time && step.is_in_project() && !ignored.contains(step.path) &&
        time >= pending.review.first_started && time <= now) {
      edits.emplace(time, &step);
    }
  }
  if (edits.empty()) return;
  const std::string output = find_output_since(pending, draft, edits.begin()->first);
  if (!output.empty()) draft.lines.push_back(date_now(edits, output));
}

std::string settle_times_of_undo(const Journal& applied, ScratchGit& git,
                                 std::vector<JournalStep>& steps) {
  const StagedTree project(git.locations().project);
  const std::uint64_t since = entry_in(AT_FDCWD, join_path(applied.folder, "journal")).modified;
  const std::vector<std::string> newer = find_files_since(project.host(), since, steps);
  if (newer.empty()) return "";
  const git::Repository repository = git::find_repository(git.locations().project);
  IgnoreQuery query{newer, repository.git_folder, repository.common_folder};
  std::vector<JournalStep*> files;
  for (JournalStep& step : steps) {
    if (!step.is_in_project() || !step.after.is_file() || !repository_around(step.path).empty())
      continue;
    files.push_back(&step);
    query.paths.push_back(step.path);
  }
  const TextMap ignored = find_ignored(git, project, query);
  const auto output =
      std::ranges::find_if(newer, [&](const std::string& path) { return ignored.contains(path); });
  StepsByTime edits;
  for (JournalStep* step : files) {
    if (!ignored.contains(step->path)) edits.emplace(step->after.modified, step);
  }
  return output == newer.end() || edits.empty() ? "" : date_now(edits, *output);
}

}  // namespace corral::workspace
