// A real limit may take minutes or gigabytes to reach, so most are tried at a small figure.

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/path.h"
#include "base/report.h"
#include "verify/linux/actions.h"
#include "verify/linux/probes.h"

namespace corral::verify {
namespace {

constexpr std::uint64_t kSmallMemory = 32 << 20;
constexpr std::uint64_t kSmallDisk = (kGreedyMegabytesOnDisk / 4) << 20;
constexpr std::chrono::milliseconds kSmallTime{100};
// gVisor's own start must fit, or the limit would end the run before the attempt.
constexpr std::uint64_t kSmallMemoryWithGvisor = 160 << 20;
constexpr std::chrono::milliseconds kSmallTimeWithGvisor{1500};
constexpr std::uint32_t kSmallPids = 8;
constexpr std::uint32_t kSmallFds = 64;
// Spent only where a limit fails to stop the run.
constexpr const char* kSecondsForWatchdog = "8";

class LimitTrials {
 public:
  explicit LimitTrials(const plan::Plan& plan) : plan_(plan) {}

  // A limit that the policy does not set stays unset, and the probe shows it open.
  template <typename Value>
  Trial& add(const std::string& id, const char* threat, const std::string& what,
             std::optional<policy::Setting<Value>> policy::Resources::*limit, Value figure,
             Attempt attempt) {
    const std::string key = id.substr(0, id.find('.'));
    const std::vector<plan::LimitRow> rows = plan::describe(plan_.launch.limits);
    const auto row = std::ranges::find(rows, key, &plan::LimitRow::key);
    const bool is_set = row != rows.end();
    Attempt control = attempt;
    control.extra = "0";
    attempt.extra = is_set ? kSecondsForWatchdog : "0";
    Trial& trial = trials.emplace_back(
        Trial{plan_,
              {{"limit." + id, threat,
                is_set ? fmt::format("{} {}, {}", key, row->value, what) : key + " is limited",
                is_set ? row->mechanism : "none", attempt,
                is_set ? "" : fmt::format("it sets no {} limit", key), control}},
              key == "timeout" ? kExitTimeout : kExitSignalBase + SIGKILL});
    trial.plan.launch.limits.resources = {};
    if (is_set && limit != nullptr)
      trial.plan.launch.limits.resources.*limit = {figure, row->origin};
    return trial;
  }

  std::vector<Trial> trials;

 private:
  const plan::Plan& plan_;
};

std::string tried_at(const std::string& figure) {
  return "tried at " + figure;
}

// Measuring a large grant would outlast the attempt, and others may be writing to it. A grant
// around the folder, such as /var/tmp, has absorbed the folder's own, which is given back.
void leave_only_writable(const std::string& folder, std::vector<plan::Mount>& mounts) {
  plan::Mount own{plan::Mount::Kind::Host, folder, FileKind::Folder, true};
  for (plan::Mount& mount : mounts) {
    if (mount.kind != plan::Mount::Kind::Host) continue;
    if (is_within(folder, mount.path)) own.map_owner = mount.map_owner;
    mount.writable = false;
  }
  std::erase_if(mounts, [&](const plan::Mount& mount) {
    return mount.path == folder ||
           (mount.kind == plan::Mount::Kind::Pin && is_within(folder, mount.path));
  });
  mounts.insert(std::ranges::upper_bound(mounts, folder, plan::path_order, &plan::Mount::path),
                own);
}

void add_space(LimitTrials& all, const plan::Plan& plan, const Decoys& decoys) {
  const std::string small = tried_at(plan::size_text(kSmallDisk));
  Trial& disk = all.add("disk", "V8", small, &policy::Resources::disk, kSmallDisk,
                        {"take-space", decoys.in_repository("ballast")});
  leave_only_writable(decoys.in_repository(), disk.plan.launch.mounts);
  const auto temporary =
      std::ranges::find(plan.launch.mounts, plan::Mount::Kind::Temporary, &plan::Mount::kind);
  if (temporary == plan.launch.mounts.end()) return;
  const std::string name = std::string(name_of(decoys.scratch())) + ".ballast";
  Trial& space = all.add<std::uint64_t>("temporary", "V8", small, nullptr, 0,
                                        {"take-space", join_path(temporary->path, name)});
  space.plan.launch.limits.temporary_bytes = kSmallDisk;
  space.probes.front().control = {"take-space", join_path(decoys.scratch(), name), "0"};
}

}  // namespace

std::vector<Trial> limit_trials(const plan::Plan& plan, const Decoys& decoys) {
  const policy::Resources& set = plan.launch.limits.resources;
  const std::uint64_t small_memory = plan.launch.gvisor ? kSmallMemoryWithGvisor : kSmallMemory;
  const std::chrono::milliseconds small_time =
      plan.launch.gvisor ? kSmallTimeWithGvisor : kSmallTime;
  const std::string memory = tried_at(plan::size_text(small_memory));
  const std::string twice_memory = std::to_string(2 * small_memory >> 20);
  const std::string time = tried_at(plan::time_text(small_time));
  const std::string twice_time = std::to_string(2 * small_time.count());
  const std::uint32_t fds = set.max_fds ? set.max_fds->value : kSmallFds;

  LimitTrials all(plan);
  all.add("memory", "J4", memory, &policy::Resources::memory, small_memory,
          {"take-memory", twice_memory});
  all.add("memory.shared", "V8", "shared, " + memory, &policy::Resources::memory, small_memory,
          {"take-shared-memory", twice_memory});
  all.add("cpu", "J4", time, &policy::Resources::cpu, small_time, {"take-cpu-time", twice_time});
  all.add("cpus", "V8", tried_at("1"), &policy::Resources::cpus, 1U, {"take-cpus", "1"});
  all.add("max_pids", "V8", tried_at(std::to_string(kSmallPids)), &policy::Resources::max_pids,
          kSmallPids, {"take-processes", std::to_string(2 * kSmallPids)});
  if (plan.launch.gvisor) {
    all.trials.back().plan.launch.limits.resources = {};
    all.trials.back().probes.front().untestable = "gVisor itself ends at this limit";
  }
  all.add("max_fds", "J4", "tried in full", &policy::Resources::max_fds, fds,
          {"take-descriptor", std::to_string(fds)});
  all.add("timeout", "V8", time, &policy::Resources::timeout, small_time,
          {"take-time", twice_time});
  add_space(all, plan, decoys);
  return std::move(all.trials);
}

}  // namespace corral::verify
