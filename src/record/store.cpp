#include "record/store.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/shortage.h"
#include "plan/sudo.h"
#include "record/names.h"
#include "record/said.h"

namespace corral::record {
namespace {

constexpr const char* kRunsFolder = "runs";
constexpr const char* kHomeFolder = "home";
constexpr std::string_view kRecordSuffix = ".jsonl";
constexpr std::string_view kSocketSuffix = ".sock";
constexpr std::size_t kIdLength = 8;
constexpr std::uint32_t kRunsPerPruning = 16;
constexpr int kClaimAttempts = 8;

std::string record_in_project(std::string_view name) {
  return fmt::format("{}/{}{}", kRunsFolder, name, kRecordSuffix);
}

Fd open_to_probe(const std::string& path) {
  Fd record(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  if (!record) throw_if_shortage("open", path);
  return record;
}

std::vector<FolderEntry> entries_if_any(const std::string& folder) {
  auto entries = list_folder(AT_FDCWD, folder);
  if (!entries && errno != ENOENT) throw_errno("list", folder);
  return std::move(entries).value_or(std::vector<FolderEntry>{});
}

// The runs that have a file TIME-ID`suffix` in `folder`.
std::vector<StoredRun> runs_named_in(const std::string& folder, std::string_view suffix,
                                     const std::string& project_state) {
  std::vector<StoredRun> runs;
  for (FolderEntry& entry : entries_if_any(folder)) {
    if (!entry.name.ends_with(suffix) || entry.name.size() < suffix.size() + kIdLength) continue;
    entry.name.resize(entry.name.size() - suffix.size());
    StoredRun run{project_state, std::move(entry.name)};
    if (is_run_id(run.id())) runs.push_back(std::move(run));
  }
  return runs;
}

void remove_dead_sockets(const std::string& project_state) {
  for (const StoredRun& run : runs_named_in(project_state, kSocketSuffix, project_state)) {
    if (run.is_live()) continue;
    const Fd project(open(project_state.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (project) remove_tree(project.get(), std::string(name_of(run.bridge_folder())));
    unlink(join_path(project_state, run.socket_name()).c_str());
  }
}

// Fails with ENOENT where a clean-up took the folder or the file before it was locked.
ClaimedRun try_to_claim(const StoredRun& run) {
  Fd project = make_folders(run.project_state);
  wait_for_lock(project.get(), LOCK_SH, "the record");
  const auto create = [&] {
    return Fd(openat(project.get(), record_in_project(run.name).c_str(),
                     O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  };
  Fd record = create();
  if (!record && errno == ENOENT &&
      (mkdirat(project.get(), kRunsFolder, 0700) == 0 || errno == EEXIST)) {
    record = create();
  }
  if (!record) throw_errno("create", run.record_path());
  wait_for_lock(record.get(), LOCK_EX, "the record");
  struct stat status {};
  if (fstat(record.get(), &status) == 0 && status.st_nlink == 0) {
    throw SystemError("create " + run.record_path(), ENOENT);
  }
  return {run, std::move(project), std::move(record)};
}

}  // namespace

std::string StoredRun::id() const {
  return name.substr(name.size() - kIdLength);
}

std::string StoredRun::record_path() const {
  return join_path(project_state, record_in_project(name));
}

std::string StoredRun::recording_path() const {
  return join_path(join_path(project_state, kRunsFolder), name + ".cast");
}

std::string StoredRun::output_path() const {
  return fmt::format("{}/{}/{}.out", project_state, kRunsFolder, name);
}

std::string StoredRun::taken_folder() const {
  return fmt::format("{}/{}/{}.taken", project_state, kRunsFolder, name);
}

std::string StoredRun::bridge_folder() const {
  return join_path(project_state, name + ".bridge");
}

std::string StoredRun::socket_name() const {
  return name + std::string(kSocketSuffix);
}

bool StoredRun::is_live() const {
  return is_held_by_a_run(open_to_probe(record_path()).get());
}

// A shared lock, so that two who ask at once do not take each other for the run.
bool is_held_by_a_run(int record) {
  if (flock(record, LOCK_SH | LOCK_NB) == 0) return false;
  throw_if_shortage("tell whether a run is live");
  return errno == EWOULDBLOCK;
}

bool is_run_id(std::string_view word) {
  return word.size() == kIdLength &&
         word.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

ClaimedRun claim_run(const std::string& project_state, std::string_view time) {
  std::uint32_t id = 0;
  check(getentropy(&id, sizeof id), "choose the run's id");
  StoredRun run{project_state, std::string(time)};
  std::erase_if(run.name, [](char letter) { return letter == '-' || letter == ':'; });
  run.name += fmt::format("-{:08x}", id);

  remove_dead_sockets(project_state);
  // Listing the records costs as much as the rest, and chance needs no counter on disk.
  if (id % kRunsPerPruning == 0) remove_old_records(project_state, kKeptRecords);
  for (int attempt = 1;; ++attempt) {
    try {
      return try_to_claim(run);
    } catch (const SystemError& error) {
      if (error.code() != ENOENT || attempt == kClaimAttempts) throw;
    }
  }
}

std::vector<StoredRun> list_runs(const std::string& project_state) {
  auto runs = runs_named_in(join_path(project_state, kRunsFolder), kRecordSuffix, project_state);
  std::ranges::sort(runs, {}, &StoredRun::name);
  return runs;
}

std::vector<std::string> list_projects(const host::Locations& locations) {
  const std::string parent(parent_of(locations.project_state));
  std::vector<std::string> projects;
  for (const FolderEntry& entry : entries_if_any(parent)) {
    if (entry.kind == FolderEntry::Kind::Folder) projects.push_back(join_path(parent, entry.name));
  }
  std::ranges::sort(projects);
  return projects;
}

std::vector<StoredRun> list_all_runs(const host::Locations& locations) {
  std::vector<StoredRun> runs;
  for (const std::string& project : list_projects(locations)) {
    if (access(join_path(project, kRunsFolder).c_str(), R_OK | X_OK) < 0) {
      throw_if_shortage("list the runs of", project);
      continue;
    }
    for (StoredRun& run : list_runs(project)) runs.push_back(std::move(run));
  }
  std::ranges::sort(runs, {}, &StoredRun::name);
  return runs;
}

StoredRun find_run(const host::Locations& locations, std::string_view id) {
  const std::vector<StoredRun> own = list_runs(locations.project_state);
  if (id.empty()) {
    if (!own.empty()) return own.back();
    throw Error(locations.project + " has no recorded run",
                {{"start one", "corral run -- COMMAND"}});
  }
  if (const auto found = std::ranges::find(own, id, &StoredRun::id); found != own.end()) {
    return *found;
  }
  if (const std::optional<StoredRun> named = find_named_run(locations, id)) return *named;
  for (const StoredRun& run : list_all_runs(locations)) {
    if (run.id() == id) return run;
  }
  throw Error(fmt::format("there is no run \"{}\"", id),
              {{"list this project's runs", "corral log --list"}});
}

std::size_t remove_old_records(const std::string& project_state, std::size_t keep) {
  std::vector<StoredRun> runs = list_runs(project_state);
  runs.resize(runs.size() - std::min(keep, runs.size()));
  std::size_t removed = 0;
  for (const StoredRun& run : runs) {
    const std::string path = run.record_path();
    const Fd record = open_to_probe(path);  // stays locked until it is gone
    if (is_held_by_a_run(record.get())) continue;
    unlink(run.recording_path().c_str());
    unlink(run.output_path().c_str());
    if (const std::string taken = run.taken_folder(); has_entry(taken))
      remove_tree(make_folders(std::string(parent_of(taken))).get(), std::string(name_of(taken)));
    if (unlink(path.c_str()) == 0) ++removed;
  }
  return removed;
}

bool has_private_home(const std::string& project_state) {
  return has_entry(join_path(project_state, kHomeFolder));
}

Cleaned clean_project(const std::string& project_state, bool with_home) {
  const Fd project(open(project_state.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!project && errno == ENOENT) return {};
  if (!project) throw_errno("open", project_state);
  Cleaned cleaned;
  // While this lock is held a new run waits, so no sandbox is at work in the home.
  cleaned.in_use = flock(project.get(), LOCK_EX | LOCK_NB) < 0;
  if (cleaned.in_use && errno != EWOULDBLOCK) throw_errno("lock", project_state);
  remove_dead_sockets(project_state);
  cleaned.records = remove_old_records(project_state, 0);
  unlinkat(project.get(), kPresetAnswersFile, 0);
  if (cleaned.in_use) return cleaned;
  remove_tree(project.get(), kRunsFolder);
  remove_tree(project.get(), plan::kInstallsFolder);
  remove_tree(project.get(), kSaidFolder);
  cleaned.home = with_home && has_private_home(project_state);
  if (cleaned.home) remove_tree(project.get(), kHomeFolder);
  if (with_home) remove_tree(project.get(), kBesideFolder);
  if (with_home) remove_tree(project.get(), "logins");
  if (with_home) remove_tree(project.get(), kConversationsFolder);
  rmdir(project_state.c_str());
  return cleaned;
}

}  // namespace corral::record
