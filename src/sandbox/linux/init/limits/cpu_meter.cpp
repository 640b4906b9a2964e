#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "sandbox/linux/init/limits/meters.h"

namespace corral::sandbox {
namespace {

// The most CPU time that anything can have used by now.
std::uint64_t time_on_all_cpus() {
  static const std::uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count() * cpus;
}

class CgroupCpuMeter final : public Meter {
 public:
  explicit CgroupCpuMeter(const Fd& stat) : stat_(stat) {}

  std::uint64_t hint() override { return keyed_number(reread(stat_), "usage_usec "); }
  std::optional<std::uint64_t> step() override { return hint(); }

 private:
  const Fd& stat_;
};

// Takes the highest of three counts, each of which can only miss time. The kernel adds a child's
// time to its parent's, unless the parent ignores SIGCHLD. What was seen of each process covers
// those children if they live long enough, and the task clock covers them all.
class TreeCpuMeter final : public Meter {
 public:
  TreeCpuMeter(const Proc& proc, Fd clock, std::uint64_t limit)
      : proc_(proc), round_(proc), limit_(limit), clock_(std::move(clock)) {}

  std::uint64_t hint() override { return time_on_all_cpus(); }

  std::optional<std::uint64_t> step() override {
    if (!std::exchange(under_way_, true)) with_children_ = cpu_microseconds(reaped_usage());
    if (const std::optional<pid_t> process = round_.next()) {
      add(*process);
      return std::nullopt;
    }
    under_way_ = false;
    earlier_ = std::exchange(present_, {});
    const std::uint64_t certain = std::max(seen_, task_clock());
    // A child that is reaped during a round can be counted twice, but not in two rounds.
    doubting_ = !doubting_ && certain <= limit_ && with_children_ > limit_;
    if (doubting_) return std::nullopt;
    return std::max(certain, with_children_);
  }

 private:
  using Identity = std::pair<pid_t, std::uint64_t>;  // with the time it started

  [[nodiscard]] std::uint64_t task_clock() const {
    std::uint64_t nanoseconds = 0;
    if (!clock_ || read(clock_.get(), &nanoseconds, sizeof nanoseconds) < 0) return 0;
    return nanoseconds / 1000;
  }

  void add(pid_t process) {
    const std::optional<ProcessTimes> times = ProcessTimes::parse(proc_.read(process, "stat"));
    if (!times) return;
    const std::uint64_t tick = 1'000'000 / sysconf(_SC_CLK_TCK);
    const std::uint64_t own = times->own * tick;
    with_children_ += own + times->children * tick;
    const Identity identity{process, times->started};
    seen_ += own - std::min(own, earlier_[identity]);
    present_[identity] = own;
  }

  const Proc& proc_;
  Round round_;
  std::uint64_t limit_;
  Fd clock_;
  bool under_way_ = false;
  bool doubting_ = false;
  std::uint64_t with_children_ = 0;
  std::uint64_t seen_ = 0;
  std::map<Identity, std::uint64_t> earlier_;
  std::map<Identity, std::uint64_t> present_;
};

}  // namespace

Fd open_task_clock() {
  perf_event_attr clock{};
  clock.size = sizeof clock;
  clock.type = PERF_TYPE_SOFTWARE;
  clock.config = PERF_COUNT_SW_TASK_CLOCK;
  clock.disabled = clock.enable_on_exec = clock.inherit = 1;
  clock.exclude_kernel = clock.exclude_hv = 1;  // asked of users; this clock runs there regardless
  return Fd(
      static_cast<int>(syscall(SYS_perf_event_open, &clock, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

std::unique_ptr<Meter> make_cpu_meter(const Proc& proc, const Fd* cgroup_stat, Fd task_clock,
                                      std::uint64_t limit) {
  if (cgroup_stat != nullptr) return std::make_unique<CgroupCpuMeter>(*cgroup_stat);
  return std::make_unique<TreeCpuMeter>(proc, std::move(task_clock), limit);
}

}  // namespace corral::sandbox
