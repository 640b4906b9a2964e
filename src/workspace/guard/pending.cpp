#include "workspace/guard/pending.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "workspace/file_system.h"
#include "workspace/guard/fields.h"

namespace corral {
namespace {

constexpr const char* kPendingFolder = "sweeps";
constexpr std::string_view kPendingFormat = "corral pending sweep 1";
constexpr time_t kLongestPause = 3600;  // in seconds, between making a file and locking it
constexpr std::size_t kMaxPendingBytes = 512 << 20;

struct OwedSweep {
  StoredRun run;
  FileMoment start = 0;
  GuardPlan plan;
};

std::string encode_owed(const StoredRun& run, FileMoment start, const GuardPlan& plan) {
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
  return fields.bytes();
}

std::optional<OwedSweep> decode_owed(std::string_view bytes) {
  FieldReader fields(bytes, kPendingFormat);
  OwedSweep owed{{fields.text(), fields.text()}, fields.number()};
  GuardPlan& plan = owed.plan;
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
  return fields.is_sound() ? std::optional(std::move(owed)) : std::nullopt;
}

}  // namespace

PendingSweep::PendingSweep(const std::string& state, const StoredRun& run, const GuardPlan& plan) {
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
    if (entry.name.starts_with(prefix) &&
        fstatat(opened.get(), entry.name.c_str(), &status, 0) == 0) {
      oldest_start_ = std::min(oldest_start_, changed_time(status));
    }
  }
}

void PendingSweep::settle() {
  unlink(path_.c_str());
}

std::vector<LateSweep> sweep_after_killed_runs(const std::string& state) {
  const std::string folder = join_path(state, kPendingFolder);
  std::vector<LateSweep> done;
  for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
    const std::string path = join_path(folder, entry.name);
    const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat status {};
    if (!file || flock(file.get(), LOCK_EX | LOCK_NB) < 0 || fstat(file.get(), &status) < 0)
      continue;
    // An empty one is about to be locked by its run, and one with no name has just been settled.
    if (status.st_size == 0 && status.st_ctime + kLongestPause < time(nullptr))
      unlink(path.c_str());
    if (status.st_size == 0 || status.st_nlink == 0) continue;
    const auto owed = decode_owed(read_all(file.get(), kMaxPendingBytes).value_or(""));
    if (!owed) continue;  // another version's
    const Territory territory(owed->plan);
    KnownFiles known(owed->run.project_state, owed->start);
    Holder holder(owed->run);
    done.push_back({owed->run.id(), sweep({territory, known, owed->start}, holder)});
    unlink(path.c_str());
  }
  return done;
}

}  // namespace corral
