#include "workspace/guard/idle.h"

#include <algorithm>
#include <thread>

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxPeriods = 64;
constexpr FileMoment kClockSlackNs = 1'000'000;
constexpr int kRestsForASample = 200;
constexpr IdlePeriods::Clock::duration kShortestInterval = std::chrono::milliseconds(2);
constexpr IdlePeriods::Clock::duration kLongestBusyInterval = std::chrono::milliseconds(100);
constexpr IdlePeriods::Clock::duration kLongestIdleInterval = std::chrono::seconds(1);

// Until the clock that dates files has ticked, the user's last change and the next one look alike.
void wait_for_file_clock() {
  std::this_thread::sleep_for(std::chrono::milliseconds(25));
}

}  // namespace

void IdlePeriods::note_end(FileMoment ended) {
  wait_for_file_clock();
  earlier_.emplace_back(ended, current_moment());
}

void IdlePeriods::watch(Fd sandbox_proc) {
  const std::lock_guard lock(mutex_);
  proc_ = std::move(sandbox_proc);
}

void IdlePeriods::note_own_change() {
  const std::lock_guard lock(mutex_);
  end_period();
}

// The command's children may take a moment longer to stop than the command itself.
void IdlePeriods::sample_now() {
  constexpr int kMostTries = 20;
  wait_for_file_clock();
  const std::lock_guard lock(mutex_);
  for (int tries = 0; proc_ && tries < kMostTries; ++tries) {
    sample();
    if (times_ && until_ > since_) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void IdlePeriods::end_period() {
  if (times_ && until_ > since_) earlier_.emplace_back(since_, until_);
  if (earlier_.size() > kMaxPeriods) earlier_.pop_front();
  times_.reset();
}

// Once the clock is set back, the command's files can have dates within a period. So the periods
// are forgotten, and no new one begins until the clock has caught up.
void IdlePeriods::check_clock() {
  const Clock::duration elapsed = Clock::now() - last_reading_.second;
  const FileMoment least = last_reading_.first + std::chrono::nanoseconds(elapsed).count();
  last_reading_.first = current_moment();
  last_reading_.second = Clock::now();
  if (last_reading_.first + kClockSlackNs >= least) return;
  date_before_step_ = std::max(date_before_step_, least + kClockSlackNs);
  earlier_.clear();
  times_.reset();
}

void IdlePeriods::sample() {
  check_clock();
  const FileMoment before = current_moment();
  std::optional<RunTimes> times = read_run_times(proc_.get());
  if (times && times == times_) {
    until_ = before;
    return;
  }
  end_period();
  times_ = std::move(times);
  since_ = until_ = std::max(current_moment(), date_before_step_);
}

// Samples come thick at first, and thin out while nothing runs.
IdlePeriods::Clock::time_point IdlePeriods::tend() {
  const std::lock_guard lock(mutex_);
  if (!proc_) return Clock::time_point::max();
  const Clock::time_point now = Clock::now();
  if (now < next_sample_) return next_sample_;
  sample();
  const Clock::duration age = now - began_;
  const Clock::duration idle = std::chrono::nanoseconds(until_ - since_);
  const Clock::duration by_cost = std::min(age / 10, (Clock::now() - now) * kRestsForASample);
  const Clock::duration by_age = std::clamp(age / 50, kShortestInterval, kLongestBusyInterval);
  next_sample_ = now + std::max({by_cost, by_age, std::min(idle / 10, kLongestIdleInterval)});
  return next_sample_;
}

// A file's time may lag behind the clock, but is never ahead of it.
bool IdlePeriods::contain(FileMoment changed) {
  const std::lock_guard lock(mutex_);
  check_clock();
  if (proc_ && times_ && changed > since_) {
    const FileMoment since = since_;
    sample();
    if (since_ == since) return true;
  }
  return std::ranges::any_of(earlier_, [&](const auto& period) {
    return changed > period.first && latest_moment_of(changed) < period.second;
  });
}

}  // namespace corral::workspace
