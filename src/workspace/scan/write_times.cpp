#include "workspace/scan/write_times.h"

#include <chrono>

#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

constexpr std::uint64_t kLongestClockTick = 10'000'000;  // by which a file's time may lag
constexpr std::uint64_t kPauseOverLook = 20;             // so looking takes 5% of a core at most
constexpr std::size_t kMostPeriods = 10'000;

void add_period(std::map<std::uint64_t, std::uint64_t>& periods, std::uint64_t from,
                std::uint64_t to) {
  if (const auto before = periods.find(from); before != periods.end()) {
    from = before->second;
    periods.erase(before);
  }
  periods[to] = from;
  if (periods.size() > kMostPeriods) periods.erase(periods.begin());
}

}  // namespace

std::uint64_t WriteTimes::now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void WriteTimes::look() {
  if (now() >= next_look_ || now() < last_look_) look_now();
}

void WriteTimes::look_now() {
  const std::uint64_t start = now();
  const std::optional<sandbox::LateCovers::Written> written = sandbox_.written();
  const bool is_told = written && written_;
  if (!is_told || written->to_new_pages != written_->to_new_pages) {
    add_period(with_new_pages_, last_look_, start);
  }
  if (!is_told || written->to_anything != written_->to_anything) {
    add_period(with_any_write_, last_look_, start);
  }
  written_ = written;
  last_look_ = start;
  next_look_ = start + (now() - start) * kPauseOverLook;
}

bool WriteTimes::may_be_the_commands(const struct stat& status, bool is_new) {
  if (changed_time(status) + kLongestClockTick >= last_look_) look_now();
  const Periods& periods = is_new ? with_new_pages_ : with_any_write_;
  const auto is_in_period = [&](std::uint64_t time) {
    const auto period = periods.lower_bound(time);
    return period != periods.end() && period->second <= time + kLongestClockTick;
  };
  // A rename sets only the first, and tar sets the second back.
  return is_in_period(changed_time(status)) || is_in_period(modified_time(status));
}

}  // namespace corral::workspace
