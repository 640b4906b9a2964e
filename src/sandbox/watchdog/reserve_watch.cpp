#include "sandbox/watchdog/reserve_watch.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "plan/limits.h"

namespace corral::sandbox {
namespace {

constexpr std::uint64_t kMostHeadroomBytes = 256 << 20;
constexpr std::uint64_t kMostHeadroomFiles = 32'768;
constexpr std::uint64_t kLittleBytes = 1 << 20;
constexpr std::uint64_t kLittleFiles = 100;
constexpr double kFastestBytes = 8.0 * (1 << 30);  // in a second
constexpr double kFastestFiles = 1e6;
constexpr std::chrono::duration<double> kWaitWhileFalling{0.001};
constexpr std::chrono::duration<double> kWaitWhileSteady{0.004};
constexpr std::chrono::duration<double> kLongestReserveWait{1};
// A restart reads every process's counters. The next waits this many times as long as it took.
constexpr double kRestartSpacing = 500;
constexpr double kRestartSpacingWhileFalling = 20;

}  // namespace

Reserve Reserve::of_bytes(std::uint64_t size, std::optional<std::uint64_t> asked) {
  // A file system of no size, such as ramfs, does not say what is free.
  if (size == 0) return {};
  return {asked.value_or(std::min(size / policy::kReservedFraction, policy::kMostReservedBytes)),
          std::min(size / 10, kMostHeadroomBytes), kLittleBytes};
}

Reserve Reserve::of_files(std::uint64_t count) {
  return {std::min(count / policy::kReservedFraction, policy::kMostReservedFiles),
          std::min(count / 10, kMostHeadroomFiles), kLittleFiles};
}

std::uint64_t Reserve::allowance(std::uint64_t free) const {
  return std::max(little, std::min(headroom / 8, free / 4));
}

std::uint64_t ReserveWatch::Gauge::lost() const {
  return free_at_base - std::min(free, free_at_base);
}

bool ReserveWatch::Gauge::needs_verdict() const {
  return is_at_stake() && free + allowance() / 4 < free_at_verdict;
}

ReserveWatch::Seconds ReserveWatch::Gauge::safe_time() const {
  if (reserve.headroom == 0) return kLongestReserveWait;
  const std::uint64_t room = std::max(free - std::min(free, reserve.kept), reserve.headroom);
  return std::clamp(Seconds(static_cast<double>(room) / 2 / fastest_fall),
                    free < free_before ? kWaitWhileFalling : kWaitWhileSteady, kLongestReserveWait);
}

ReserveWatch::ReserveWatch(EventLoop& loop, Place place, std::optional<std::uint64_t> asked,
                           std::unique_ptr<WriteMeter> meter, std::function<void()> over)
    : loop_(loop), place_(std::move(place)), meter_(std::move(meter)), over_(std::move(over)) {
  struct statvfs system {};
  check(fstatvfs(place_.opened.get(), &system), "read the free space of", place_.path);
  const std::uint64_t bytes = std::uint64_t{system.f_bavail} * system.f_frsize;
  bytes_ = {Reserve::of_bytes(std::uint64_t{system.f_blocks} * system.f_frsize, asked),
            kFastestBytes, bytes, bytes, bytes};
  files_ = {Reserve::of_files(system.f_files), kFastestFiles, system.f_favail, system.f_favail,
            system.f_favail};
  wait({});
}

// A network file system may fail to answer for a while, and then takes no writes either.
void ReserveWatch::read_gauges() {
  struct statvfs system {};
  if (fstatvfs(place_.opened.get(), &system) < 0) return;
  bytes_.free_before = std::exchange(bytes_.free, std::uint64_t{system.f_bavail} * system.f_frsize);
  files_.free_before = std::exchange(files_.free, system.f_favail);
  for (Gauge* gauge : {&bytes_, &files_}) {
    gauge->free_at_base = std::max(gauge->free_at_base, gauge->free);
    gauge->free_at_verdict = std::max(gauge->free_at_verdict, gauge->free);
  }
}

void ReserveWatch::wait(Seconds at_least) {
  const Seconds time =
      is_judging_ ? kWaitWhileFalling : std::min(bytes_.safe_time(), files_.safe_time());
  timer_ = loop_.after(std::chrono::ceil<Clock::duration>(std::max(time, at_least)),
                       [this] { glance(); });
}

void ReserveWatch::glance() {
  const Clock::time_point start = Clock::now();
  read_gauges();
  if (!bytes_.is_at_stake() && !files_.is_at_stake()) {
    is_judging_ = false;
    const bool is_falling =
        bytes_.lost() > bytes_.allowance() / 2 || files_.lost() > files_.allowance() / 2;
    const double spacing = is_falling ? kRestartSpacingWhileFalling : kRestartSpacing;
    if (start - restarted_at_ >= cost_of_restart_ * spacing) restart_meter();
  } else if (is_judging_ || bytes_.needs_verdict() || files_.needs_verdict()) {
    const std::optional<bool> is_the_runs = judge();
    if (is_the_runs.value_or(false)) return over_();
    is_judging_ = !is_the_runs;
    if (is_the_runs) acquit();
  }
  wait(Clock::now() - start);
}

// What the run wrote while there was room must not be held against it later.
void ReserveWatch::restart_meter() {
  restarted_at_ = Clock::now();
  meter_->restart();
  cost_of_restart_ = Clock::now() - restarted_at_;
  for (Gauge* gauge : {&bytes_, &files_}) {
    if (!gauge->reserve.is_near(gauge->free)) gauge->free_at_base = gauge->free;
  }
}

void ReserveWatch::acquit() {
  for (Gauge* gauge : {&bytes_, &files_}) {
    gauge->free_at_verdict = gauge->free;
    // The allowance must shrink with what other programs have left.
    if (gauge->free < gauge->free_at_base / 2) gauge->free_at_base = gauge->free;
  }
}

std::optional<bool> ReserveWatch::judge() {
  const auto allowed = [](const Gauge& gauge) {
    return gauge.is_at_stake() ? gauge.allowance() : UINT64_MAX;
  };
  const std::optional<bool> is_the_runs =
      meter_->has_taken_over({allowed(bytes_), allowed(files_)});
  if (is_the_runs.value_or(false)) {
    const bool lacks_files = !bytes_.is_at_stake();
    found_ = {.lacks_files = lacks_files, .reserve = (lacks_files ? files_ : bytes_).reserve.kept};
    place_.path.copy(found_->path.data(), found_->path.size() - 1);
  }
  return is_the_runs;
}

std::optional<LowDisk> ReserveWatch::conclude() {
  timer_.cancel();
  read_gauges();
  const auto is_broken = [](const Gauge& gauge) {
    return gauge.is_at_stake() && gauge.free < gauge.reserve.kept;
  };
  if (!found_ && (is_broken(bytes_) || is_broken(files_))) {
    // A judgement that is under way began too early.
    for (int round = is_judging_ ? 2 : 1; round > 0 && !found_;) round -= judge() ? 1 : 0;
  }
  if (found_ && bytes_.free < bytes_.reserve.kept) {
    const std::uint64_t before = bytes_.free;
    meter_->release_preallocated([this] {
      read_gauges();
      return bytes_.free < bytes_.reserve.kept;
    });
    read_gauges();
    found_->released = bytes_.free - std::min(before, bytes_.free);
  }
  return found_;
}

}  // namespace corral::sandbox
