#include "sandbox/linux/init/limits/limiter.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <map>

#include "base/test_switches.h"
#include "sandbox/linux/init/limits/limit_filter.h"
#include "sandbox/linux/init/limits/meters.h"
#include "sandbox/linux/init/limits/process_limits.h"
#include "sandbox/linux/init/limits/reserves.h"
#include "sandbox/linux/init/limits/space.h"
#include "sandbox/watchdog/watchdog.h"

namespace corral::sandbox {
namespace {

using Seconds = Pacer::Seconds;

constexpr double kGigabyte = 1 << 30;
constexpr std::uint64_t kUnlimited = UINT64_MAX / 2;

double cpu_count() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

// The shares add up to 0.4% of a core, which leaves room for the glances.
Pacer::Pace pace_for(Limit limit, bool enforced) {
  if (!enforced) return {1, Seconds(0.25), Seconds(0.25), 0.0003};
  switch (limit) {
    case Limit::Memory:
      return {std::min(cpu_count(), 8.0) * 4 * kGigabyte, Seconds(0.025), Seconds(1), 0.002};
    case Limit::Cpu:
      return {cpu_count() * 1e6, Seconds(0.02), Seconds(0.25), 0.0005};
    case Limit::Disk:
      return {8 * kGigabyte, Seconds(0.02), Seconds(1), 0.0006};
    default:
      return {cpu_count() * 20'000, Seconds(0.05), Seconds(1), 0.0006};
  }
}

std::uint64_t in_microseconds(std::chrono::milliseconds time) {
  return time.count() * 1000;
}

class LinuxLimiter final : public Limiter {
 public:
  explicit LinuxLimiter(LimitSetup setup)
      : limits_(std::move(setup.limits)),
        locations_(std::move(setup.locations)),
        largest_allocation_(setup.largest_allocation),
        cgroup_(std::move(setup.cgroup)),
        has_engine_(setup.has_engine) {}

  // A kernel may be built without these counters.
  void begin_init() override { reaped_io_.reset(open("/proc/self/io", O_RDONLY | O_CLOEXEC)); }

  void watch(EventLoop& loop, const Storage& storage, std::function<void(Limit)> over) override {
    loop_ = &loop;
    over_ = std::move(over);
    proc_ = std::make_unique<Proc>();
    temporary_ =
        Fd(check(open(storage.temporary.c_str(), O_PATH | O_CLOEXEC), "open", storage.temporary));
    const policy::Resources& set = limits_.resources;
    if (set.memory) watch_memory(set.memory->value);
    if (set.max_pids) watch_processes(set.max_pids->value);
    if (set.max_fds) observe(Limit::Fds, make_descriptor_meter(*proc_, set.max_fds->value), 0);
    if (set.cpu) {
      const std::uint64_t most = in_microseconds(set.cpu->value);
      const Fd* stat = cgroup_ ? &cgroup_->cpu_stat : nullptr;
      enforce(Limit::Cpu, make_cpu_meter(*proc_, stat, std::move(task_clock_), most), most);
    }
    if (set.disk) {
      std::unique_ptr<Meter> meter = make_disk_meter(*proc_, temporary_, storage);
      disk_hint_at_start_ = meter->hint();
      enforce(Limit::Disk, std::move(meter), set.disk->value);
    }
    if (!storage.images.empty()) locations_.push_back({storage.images});
    watch_more(locations_);
    if (set.timeout) deadline_ = loop.after(set.timeout->value, [this] { end(Limit::Timeout); });
  }

  void watch_more(const std::vector<WritablePlace>& places) override {
    const auto asked = asked_reserve(limits_);
    if (asked == 0U) return;
    reserves_.splice(reserves_.end(), watch_reserves(*loop_, places, asked, *proc_, reaped_io_,
                                                     [this] { end(Limit::Disk); }));
  }

  pid_t fork_command() override {
    if (cgroup_) return cgroup_->fork_into();
    if (limits_.resources.cpu && !task_clock_) task_clock_ = open_task_clock();
    return fork();
  }

  void bind_command() override {
    if (cgroup_) cgroup_->join();
    // First, because max_fds may leave no descriptor to read the kernel's setting with.
    const bool has_stopped_dumps = keep_core_dumps_from_host();
    set_process_limits(limits_, cgroup_.has_value());
    if (!is_dropped("seccomp")) install_limit_filter({largest_allocation_, has_stopped_dumps});
  }

  CurrentUse current_use() override {
    const auto& memory = limits_.resources.memory;
    const Fd* stat = cgroup_ ? &cgroup_->cpu_stat : nullptr;
    const std::uint64_t cpu =
        std::max(make_cpu_meter(*proc_, stat, {}, kUnlimited)->measure(), peak(Limit::Cpu));
    return {std::chrono::milliseconds(cpu / 1000),
            make_memory_meter(*proc_, temporary_, memory ? memory->value : kUnlimited, has_engine_)
                ->measure(),
            static_cast<std::uint32_t>(make_task_meter(*proc_)->measure())};
  }

  void command_ended(const Outcome& outcome) override {
    has_command_ended_ = true;
    // A shell that cannot fork gives up before the watchdog looks, but its children are still
    // there.
    const auto& max_pids = limits_.resources.max_pids;
    if (outcome.code == 0 || !max_pids || cgroup_ || ended_by_) return;
    if (make_task_meter(*proc_)->measure() + 1 >= std::max(max_pids->value, 2U)) {
      ran_into_ = Limit::Pids;
    }
  }

  void conclude(Outcome& outcome) override {
    outcome.usage = usage();
    if (!ended_by_) ended_by_ = killed_by_kernel(outcome);
    if (!ended_by_ && left_too_much_on_disk()) ended_by_ = Limit::Disk;
    for (ReserveWatch& reserve : reserves_) {
      const std::optional<LowDisk> low = reserve.conclude();
      if (low) outcome.low_disk = low;
      if (low && !ended_by_) ended_by_ = Limit::Disk;
    }
    if (ended_by_) {
      outcome.kind = Outcome::Kind::OverLimit;
      outcome.limit = ended_by_;
    } else if (cgroup_ && cgroup_->refused_a_process()) {
      outcome.limit = Limit::Pids;
    } else if (taken_space(temporary_).full) {
      outcome.limit = Limit::Disk;
    } else {
      outcome.limit = ran_into_;
    }
    watchdogs_.clear();
    deadline_.cancel();
  }

 private:
  void watch_memory(std::uint64_t most) {
    if (cgroup_ && cgroup_->holds_swap) {
      observe(Limit::Memory, make_memory_meter(*proc_, temporary_, kUnlimited, has_engine_),
              kUnlimited);
    } else {
      enforce(Limit::Memory, make_memory_meter(*proc_, temporary_, most, has_engine_), most);
    }
  }

  void watch_processes(std::uint64_t most) {
    if (cgroup_) {
      observe(Limit::Pids, make_task_meter(*proc_), kUnlimited);
    } else if (limits_.kernel_counts_processes) {
      observe(Limit::Pids, make_task_meter(*proc_), std::max<std::uint64_t>(most - 1, 1));
    } else {
      enforce(Limit::Pids, make_task_meter(*proc_), most);
    }
  }

  void enforce(Limit limit, std::unique_ptr<Meter> meter, std::uint64_t most) {
    watchdogs_.try_emplace(limit, *loop_, std::move(meter), most, pace_for(limit, true),
                           [this, limit] { end(limit); });
  }

  // For a limit that the kernel holds: only to tell the user of it, and for the record of use.
  void observe(Limit limit, std::unique_ptr<Meter> meter, std::uint64_t most) {
    watchdogs_.try_emplace(limit, *loop_, std::move(meter), most, pace_for(limit, false),
                           [this, limit] { ran_into_ = limit; });
  }

  void end(Limit limit) {
    if (ended_by_) return;
    if (limit != Limit::Timeout || !has_command_ended_) ended_by_ = limit;
    over_(limit);
  }

  [[nodiscard]] std::optional<Limit> killed_by_kernel(const Outcome& outcome) const {
    if (cgroup_ && cgroup_->ran_out_of_memory()) return Limit::Memory;
    const auto& cpu = limits_.resources.cpu;
    const bool killed = outcome.kind == Outcome::Kind::Killed && outcome.code == SIGKILL;
    if (killed && cpu && outcome.usage.cpu >= cpu->value) return Limit::Cpu;
    return std::nullopt;
  }

  bool left_too_much_on_disk() {
    const auto found = watchdogs_.find(Limit::Disk);
    return found != watchdogs_.end() && found->second.ends_over_limit(disk_hint_at_start_);
  }

  [[nodiscard]] std::uint64_t peak(Limit limit) const {
    const auto found = watchdogs_.find(limit);
    return found == watchdogs_.end() ? 0 : found->second.peak();
  }

  [[nodiscard]] Usage usage() const {
    const rusage reaped = reaped_usage();
    std::uint64_t cpu = std::max(cpu_microseconds(reaped), peak(Limit::Cpu));
    if (cgroup_) cpu = keyed_number(reread(cgroup_->cpu_stat), "usage_usec ");
    const std::uint64_t largest_process = static_cast<std::uint64_t>(reaped.ru_maxrss) * 1024;
    return {.cpu = std::chrono::milliseconds(cpu / 1000),
            .peak_memory = std::max(peak(Limit::Memory), largest_process),
            .peak_processes =
                static_cast<std::uint32_t>(std::max<std::uint64_t>(peak(Limit::Pids), 1))};
  }

  plan::Limits limits_;
  std::vector<WritablePlace> locations_;
  std::optional<std::uint64_t> largest_allocation_;
  std::optional<CgroupFiles> cgroup_;
  bool has_engine_;

  EventLoop* loop_ = nullptr;
  std::function<void(Limit)> over_;
  std::unique_ptr<Proc> proc_;
  Fd temporary_;
  Fd task_clock_;
  Fd reaped_io_;
  std::map<Limit, Watchdog> watchdogs_;
  std::list<ReserveWatch> reserves_;
  std::uint64_t disk_hint_at_start_ = 0;
  EventLoop::Wait deadline_;
  bool has_command_ended_ = false;
  std::optional<Limit> ended_by_;
  std::optional<Limit> ran_into_;
};

}  // namespace

std::unique_ptr<Limiter> make_limiter(LimitSetup setup) {
  return std::make_unique<LinuxLimiter>(std::move(setup));
}

}  // namespace corral::sandbox
