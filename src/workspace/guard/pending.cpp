#include "workspace/guard/pending.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <functional>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/utc_time.h"
#include "host/find_locations.h"
#include "host/locations.h"
#include "record/names.h"
#include "workspace/file_system.h"
#include "workspace/guard/fields.h"
#include "workspace/guard/sweep.h"

namespace corral::workspace {
namespace {

constexpr const char* kPendingFolder = "sweeps";
constexpr std::string_view kPendingFormat = "corral pending sweep 1";
// An empty file beside a later version's note, once its project has been swept.
constexpr std::string_view kPartlyDone = ".partly";
constexpr std::size_t kMaxPendingBytes = 512 << 20;

// The file's name is the project's and the run's: PROJECT.DATE.FRACTION-ID.
std::optional<record::StoredRun> run_that_owes(const std::string& state, const std::string& name) {
  const std::size_t last = name.rfind('.');
  const std::size_t dot = last == std::string::npos || last == 0 ? last : name.rfind('.', last - 1);
  if (dot == std::string::npos || !record::is_run_id(name.substr(name.rfind('-') + 1)))
    return std::nullopt;
  return record::StoredRun{join_path(state, "projects/" + name.substr(0, dot)),
                           name.substr(dot + 1)};
}

// The run's record still tells its project and when it began, though not its other grants.
std::optional<OwedSweep> owed_by_record(const record::StoredRun& run) {
  constexpr std::chrono::milliseconds kLagOfFileTimes{10};
  const record::RunStart start = record::read_start(run);
  const std::optional<UtcTime> began = parse_utc(start.time, "%Y-%m-%dT%H:%M:%S.");
  if (!began || !start.project.starts_with('/')) return std::nullopt;
  const std::chrono::microseconds fraction(number_at_start<int>(began->rest).value_or(0));
  const std::chrono::nanoseconds moment = began->time.time_since_epoch() + fraction;
  const host::Locations locations = host::with_project(host::find_locations(), start.project);
  using Reach = plan::GuardSpec::Reach;
  return OwedSweep{
      run,
      static_cast<FileMoment>((moment - kLagOfFileTimes).count()),
      {.roots = {{start.project, host::can_be_project(locations) ? Reach::Everything : Reach::Top}},
       .areas = {{start.project, plan::GuardSpec::Area::Open}},
       .home = locations.home,
       .state = resolve(locations.state).path}};
}

// The run held some files itself, and one of them may have been found again behind its link.
void add_earlier_held(const std::vector<HeldFile>& earlier, GuardResult& result) {
  for (const HeldFile& file : earlier) {
    const auto again = std::ranges::find(result.held, file.path, &HeldFile::path);
    if (again != result.held.end() && read_held(*again) == read_held(file)) {
      discard_held(file);
    } else {
      result.held.push_back(file);
    }
  }
}

GuardResult sweep_as_owed(const OwedSweep& owed) {
  host::Locations locations = host::find_locations();
  locations.project_state = owed.run.project_state;
  GuardState state(owed.plan, locations, owed.run, owed.start);
  state.note_repositories();
  // No process outlives a restart.
  const FileMoment ended = state.folder.end_time().value_or(boot_time());
  if (ended >= owed.start) state.idle.note_end(ended);
  std::vector<HeldFile> earlier = list_held(owed.run.project_state);
  std::erase_if(earlier, [&](const HeldFile& file) { return file.run != owed.run.id(); });
  state.folder.remove_placeholders();
  sandbox::GuardLink no_init;
  Covers covers(state, no_init);
  Diversions diversions(state);
  Triage triage(state, covers, diversions);
  state.history.open_logs();
  state.history.note_end(sweep(state, triage).git_folders);
  GuardResult result = conclude_guard(state, {});
  add_earlier_held(earlier, result);
  return result;
}

GuardResult sweep_despite_damage(const record::StoredRun& run, const std::string& path) {
  const std::optional<OwedSweep> owed = owed_by_record(run);
  GuardResult result = owed ? sweep_as_owed(*owed) : GuardResult();
  result.problems.push_back(
      fmt::format("{} was damaged, so of the folders that run {} could write, {} was swept", path,
                  run.id(), owed ? "only " + owed->plan.roots.begin()->first : "none"));
  return result;
}

// The note is that version's to settle. The project is swept only once, since another sweep would
// hold what the user has written by then.
LateSweep sweep_for_later_version(const std::optional<record::StoredRun>& run,
                                  const std::string& path) {
  const std::string mark = path + std::string(kPartlyDone);
  const bool was_swept = access(mark.c_str(), F_OK) == 0;
  const std::optional<OwedSweep> owed = run && !was_swept ? owed_by_record(*run) : std::nullopt;
  LateSweep late;
  if (owed) {
    late = {owed->run.id(), sweep_as_owed(*owed)};
    const Fd made(open(mark.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  }
  late.result.problems.push_back(
      fmt::format("{} is a later corral's note of a killed run, so {} was swept. Run that corral, "
                  "or remove the note",
                  path, owed || was_swept ? "only the run's project" : "nothing"));
  return late;
}

bool reaches(const OwedSweep& run, const std::string& path) {
  return std::ranges::any_of(run.plan.roots,
                             [&](const auto& root) { return is_within(path, root.first); });
}

// A damaged note counts as a match.
bool any_unswept_run(const std::string& folder, std::string_view but,
                     const std::function<bool(const OwedSweep&)>& matches) {
  return std::ranges::any_of(entries_of(AT_FDCWD, folder), [&](const FolderEntry& entry) {
    if (entry.name == but || entry.name.ends_with(kPartlyDone)) return false;
    const auto bytes = read_file(join_path(folder, entry.name), kMaxPendingBytes);
    const std::optional<OwedSweep> other = decode_owed(bytes.value_or(""));
    return other ? matches(*other) : bytes.has_value();
  });
}

}  // namespace

std::string encode_owed(const record::StoredRun& run, FileMoment start, const plan::GuardSpec& plan,
                        const std::set<std::string>& covers) {
  FieldWriter fields(kPendingFormat);
  fields.text(run.project_state).text(run.name).number(start).text(plan.home).text(plan.state);
  const auto add_map = [&](const auto& map) {
    fields.number(map.size());
    for (const auto& [path, value] : map) fields.text(path).number(static_cast<unsigned>(value));
  };
  add_map(plan.roots);
  add_map(plan.areas);
  for (const auto* list : {&plan.lifted, &plan.followed, &plan.hook_folders}) {
    fields.number(list->size());
    for (const std::string& path : *list) fields.text(path);
  }
  for (const std::string& path : plan.hooks_anywhere) fields.text(path);
  for (const std::string& path : covers) fields.text(path);
  return fields.bytes();
}

std::optional<OwedSweep> decode_owed(std::string_view bytes) {
  FieldReader fields(bytes, kPendingFormat);
  OwedSweep owed{{fields.text(), fields.text()}, fields.number()};
  plan::GuardSpec& plan = owed.plan;
  plan.home = fields.text();
  plan.state = fields.text();
  const auto read_map = [&]<typename Map>(Map& map) {
    for (std::uint64_t left = fields.number(); left > 0 && fields.is_sound(); --left) {
      std::string path = fields.text();
      map.emplace(std::move(path), static_cast<typename Map::mapped_type>(fields.number()));
    }
  };
  read_map(plan.roots);
  read_map(plan.areas);
  for (auto* list : {&plan.lifted, &plan.followed, &plan.hook_folders}) {
    for (std::uint64_t left = fields.number(); left > 0 && fields.is_sound(); --left) {
      list->push_back(fields.text());
    }
  }
  while (fields.has_more()) {
    std::string path = fields.text();
    if (path.starts_with('/')) {
      owed.covers.insert(std::move(path));
    } else {
      plan.hooks_anywhere.push_back(std::move(path));
    }
  }
  return fields.is_sound() ? std::optional(std::move(owed)) : std::nullopt;
}

bool is_of_later_version(std::string_view bytes) {
  constexpr std::string_view kName = kPendingFormat.substr(0, kPendingFormat.rfind(' ') + 1);
  const std::string_view format = bytes.substr(bytes.find(':') + 1);
  return format.starts_with(kName) &&
         number_at_start<int>(format.substr(kName.size())).value_or(0) > 1;
}

PendingSweep::PendingSweep(const std::string& state, const record::StoredRun& run,
                           const plan::GuardSpec& plan)
    : run_(run) {
  const std::string folder = join_path(state, kPendingFolder);
  const std::string prefix = std::string(name_of(run.project_state)) + ".";
  const Fd opened = make_folders(folder);
  path_ = join_path(folder, prefix + run.name);
  file_.reset(
      check(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "create", path_));
  wait_for_lock(file_.get(), LOCK_EX, path_);
  struct stat status {};
  check(fstat(file_.get(), &status), "examine", path_);
  oldest_start_ = start_ = changed_time(status);
  if (!write_all(file_.get(), encode_owed(run, start_, plan))) {
    const int code = errno;
    settle();
    throw SystemError("write " + path_, code);
  }
  for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
    if (!entry.name.starts_with(prefix) || entry.name == name_of(path_)) continue;
    // One that is being written has only just begun.
    const auto other =
        decode_owed(read_file(entry.name, kMaxPendingBytes, opened.get()).value_or(""));
    oldest_start_ =
        std::min(oldest_start_, other ? std::min(other->start, start_ - 1) : start_ - 1);
  }
}

bool PendingSweep::is_shared(const std::string& path) const {
  return has_unswept_run(std::string(parent_of(parent_of(path_))), path, name_of(path_));
}

bool PendingSweep::is_open_to_others(const std::string& path) const {
  return any_unswept_run(
      std::string(parent_of(path_)), name_of(path_),
      [&](const OwedSweep& other) { return reaches(other, path) && !other.covers.contains(path); });
}

bool has_unswept_run(const std::string& state, const std::string& path, std::string_view but) {
  return any_unswept_run(join_path(state, kPendingFolder), but,
                         [&](const OwedSweep& other) { return reaches(other, path); });
}

// In place, as its lock is on the file. If this fails, the note is taken for a damaged one.
void PendingSweep::update(const plan::GuardSpec& plan, const std::set<std::string>& covers) {
  const std::string bytes = encode_owed(run_, start_, plan, covers);
  if (lseek(file_.get(), 0, SEEK_SET) < 0 || !write_all(file_.get(), bytes) ||
      ftruncate(file_.get(), static_cast<off_t>(bytes.size())) < 0) {
    std::ignore = ftruncate(file_.get(), 0);
  }
}

void PendingSweep::settle() {
  unlink(path_.c_str());
}

std::vector<LateSweep> sweep_after_killed_runs(const host::Locations& locations) {
  const std::string& state = locations.state;
  const std::string folder = join_path(state, kPendingFolder);
  std::vector<LateSweep> done;
  for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
    const std::string path = join_path(folder, entry.name);
    if (path.ends_with(kPartlyDone)) {
      const std::string note = path.substr(0, path.size() - kPartlyDone.size());
      if (access(note.c_str(), F_OK) < 0 && errno == ENOENT) unlink(path.c_str());
      continue;
    }
    const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat status {};
    if (!file || flock(file.get(), LOCK_EX | LOCK_NB) < 0 || fstat(file.get(), &status) < 0)
      continue;
    if (status.st_nlink == 0) continue;  // it has just been settled
    const std::string bytes = read_all(file.get(), kMaxPendingBytes).value_or("");
    if (is_of_later_version(bytes)) {
      done.push_back(sweep_for_later_version(run_that_owes(state, entry.name), path));
      continue;
    }
    if (const auto owed = decode_owed(bytes)) {
      done.push_back({owed->run.id(), sweep_as_owed(*owed)});
    } else {
      const std::optional<record::StoredRun> run = run_that_owes(state, entry.name);
      if (!run || run->is_live()) continue;  // a live one is about to lock and write it
      done.push_back({run->id(), sweep_despite_damage(*run, path)});
    }
    unlink(path.c_str());
  }
  return done;
}

}  // namespace corral::workspace
