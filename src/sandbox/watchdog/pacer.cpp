#include "sandbox/watchdog/pacer.h"

#include <algorithm>

namespace corral::sandbox {
namespace {

// Unused CPU time is saved up to this much, so a rush for the limit can be followed closely.
constexpr Pacer::Seconds kMostCredit{0.1};
// Routine measurements leave this much of it.
constexpr Pacer::Seconds kReserve{0.05};
// This far past the limit, the limit matters more than the cost of watching it.
constexpr double kAlarm = 1.25;
constexpr Pacer::Seconds kShortestWaitInRush{0.002};
constexpr Pacer::Seconds kCostOfGlance{100e-6};  // most of it is waking up

}  // namespace

Pacer::Pacer(std::uint64_t limit, const Pace& pace)
    : limit_(static_cast<double>(limit)), pace_(pace), credit_(kMostCredit) {}

bool Pacer::glance(Seconds now, std::uint64_t hint) {
  const Seconds passed = now - glanced_at_;
  const auto level = static_cast<double>(hint);
  credit_ = std::min(credit_ + passed * pace_.cpu_share, kMostCredit);
  if (passed < pace_.shortest_wait) credit_ -= kCostOfGlance;
  growth_ = ever_measured_ && passed.count() > 0 ? (level - hint_) / passed.count() : 0;
  glanced_at_ = now;
  hint_ = level;
  lowest_hint_ = std::min(lowest_hint_, level);
  if (!ever_measured_ || estimate() > limit_ * kAlarm) return true;
  if (estimate() > limit_) return credit_.count() > 0;
  const bool stale = now - measured_at_ >= pace_.longest_wait || hint_ - lowest_hint_ > limit_ / 8;
  return stale && credit_ > kReserve;
}

void Pacer::measured(std::uint64_t used, Seconds cost) {
  used_ = static_cast<double>(used);
  lowest_hint_ = hint_;
  credit_ -= cost;
  measured_at_ = glanced_at_;
  ever_measured_ = true;
}

Pacer::Seconds Pacer::until_next_glance() const {
  const double room = std::max(limit_ - estimate(), 0.0);
  const Seconds wait =
      std::clamp(Seconds(room / pace_.fastest_growth), pace_.shortest_wait, pace_.longest_wait);
  if (growth_ <= 0 || credit_.count() <= 0) return wait;
  return std::min(wait, std::max(Seconds(room / growth_), kShortestWaitInRush));
}

}  // namespace corral::sandbox
