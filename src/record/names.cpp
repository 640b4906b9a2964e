#include "record/names.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/shortage.h"

namespace corral::record {
namespace {

constexpr std::size_t kMaxRunName = 64;
constexpr std::size_t kMaxFirstLine = std::size_t{1} << 20;

bool is_run_name(std::string_view word) {
  return word.size() <= kMaxRunName && is_word_with(word, "-_") && is_alphanumeric(word.front()) &&
         !is_run_id(word);
}

std::string first_line_of(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  if (!file) throw_if_shortage("open", path);
  std::string text;
  std::string piece(1024, '\0');
  while (text.find('\n') == std::string::npos && text.size() < kMaxFirstLine) {
    const ssize_t count = read(file.get(), piece.data(), piece.size());
    if (count < 0) throw_if_shortage("read", path);
    if (count <= 0) break;
    text.append(piece, 0, count);
  }
  return text.substr(0, text.find('\n'));
}

std::optional<StoredRun> latest_named(const std::vector<StoredRun>& runs, std::string_view name) {
  const auto found = std::ranges::find(runs.rbegin(), runs.rend(), name, name_given_to);
  return found == runs.rend() ? std::nullopt : std::optional(*found);
}

// A live run shares a lock on its project's state. Asking that first spares opening every record
// of every project.
std::vector<StoredRun> live_runs_of_busy_projects(const host::Locations& locations) {
  std::vector<StoredRun> live;
  for (const std::string& project : list_projects(locations)) {
    const bool is_busy = flock(Fd(open(project.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get(),
                               LOCK_EX | LOCK_NB) < 0;
    if (!is_busy || access(join_path(project, "runs").c_str(), R_OK | X_OK) < 0) continue;
    std::ranges::copy_if(list_runs(project), std::back_inserter(live), &StoredRun::is_live);
  }
  return live;
}

}  // namespace

void check_run_name(std::string_view name) {
  if (is_run_name(name)) return;
  throw Error(fmt::format("--name: \"{}\" {}", name.substr(0, 2 * kMaxRunName),
                          is_run_id(name) ? "would be taken for a run's id" : "is not a name"),
              {{"use up to 64 letters, digits, - and _", "--name fix-login"}});
}

Fd reserve_run_name(const host::Locations& locations, std::string_view name) {
  Fd projects = make_folders(std::string(parent_of(locations.project_state)));
  wait_for_lock(projects.get(), LOCK_EX, parent_of(locations.project_state));
  if (const std::optional<StoredRun> other =
          latest_named(live_runs_of_busy_projects(locations), name)) {
    throw Error(fmt::format("run {} is live, and has the name {}", other->id(), name),
                {{"choose another", fmt::format("--name {}-2", name)},
                 {"or end that run", fmt::format("corral stop {}", name)}});
  }
  return projects;
}

RunStart read_start(const StoredRun& run) try {
  return parse_start(Json::parse(first_line_of(run.record_path())).value_or(Json()));
} catch (const SystemError&) {
  throw;
} catch (const Error&) {
  return {};
}

std::string name_given_to(const StoredRun& run) {
  return read_start(run).name;
}

std::optional<StoredRun> find_named_run(const host::Locations& locations, std::string_view name) {
  if (!is_run_name(name)) return std::nullopt;
  if (auto own = latest_named(list_runs(locations.project_state), name)) return own;
  return latest_named(list_all_runs(locations), name);
}

std::vector<StoredRun> list_live_runs(const host::Locations& locations) {
  std::vector<StoredRun> runs = list_all_runs(locations);
  std::erase_if(runs, [](const StoredRun& run) { return !run.is_live(); });
  return runs;
}

StoredRun find_live_run(const host::Locations& locations, std::string_view id_or_name) {
  const Fix list{"list the live runs", "corral ps"};
  std::vector<StoredRun> runs = list_live_runs(locations);
  std::erase_if(runs, [&](const StoredRun& run) {
    if (id_or_name.empty()) return run.project_state != locations.project_state;
    return run.id() != id_or_name && name_given_to(run) != id_or_name;
  });
  if (!runs.empty()) return runs.back();
  if (id_or_name.empty()) throw Error(locations.project + " has no live run", {list});
  const StoredRun ended = find_run(locations, id_or_name);
  throw Error(fmt::format("run {} has ended", id_or_name),
              {{"see how", "corral log " + ended.id()}, list});
}

}  // namespace corral::record
