#include "sandbox/watchdog/watchdog.h"

#include <algorithm>
#include <ctime>

namespace corral::sandbox {
namespace {

// Most short commands are over by then, and have paid nothing.
constexpr Pacer::Seconds kFirstGlance{0.02};
constexpr std::chrono::milliseconds kSlice{2};

Pacer::Seconds own_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Watchdog::Watchdog(EventLoop& loop, std::unique_ptr<Meter> meter, std::uint64_t limit,
                   const Pacer::Pace& pace, std::function<void()> over)
    : loop_(loop),
      meter_(std::move(meter)),
      limit_(limit),
      pacer_(limit, pace),
      over_(std::move(over)) {
  wait(kFirstGlance, &Watchdog::glance);
}

bool Watchdog::ends_over_limit(std::uint64_t hint_at_start) {
  timer_.cancel();
  if (peak_ + meter_->hint() <= hint_at_start + limit_) return false;
  if (measuring_) meter_->measure();  // that one began too early
  return meter_->measure() > limit_;
}

void Watchdog::wait(Pacer::Seconds time, void (Watchdog::*next)()) {
  timer_ = loop_.after(std::chrono::ceil<EventLoop::Clock::duration>(time),
                       [this, next] { (this->*next)(); });
}

void Watchdog::glance() {
  if (pacer_.glance(EventLoop::Clock::now() - start_, meter_->hint())) {
    cost_ = {};
    measure_some();
  } else {
    wait(pacer_.until_next_glance(), &Watchdog::glance);
  }
}

void Watchdog::measure_some() {
  const Pacer::Seconds cpu_before = own_cpu_time();
  const EventLoop::Clock::time_point pause_at = EventLoop::Clock::now() + kSlice;
  std::optional<std::uint64_t> used = meter_->step();
  while (!used && EventLoop::Clock::now() < pause_at) used = meter_->step();
  cost_ += own_cpu_time() - cpu_before;
  measuring_ = !used;
  if (!used) {
    wait({}, &Watchdog::measure_some);
    return;
  }
  peak_ = std::max(peak_, *used);
  if (*used > limit_) {
    over_();
    return;
  }
  pacer_.measured(*used, cost_);
  wait(pacer_.until_next_glance(), &Watchdog::glance);
}

}  // namespace corral::sandbox
