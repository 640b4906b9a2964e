#include "sandbox/watchdog/pacer.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <functional>

namespace corral::sandbox {
namespace {

using Seconds = Pacer::Seconds;
using Curve = std::function<double(double)>;

constexpr double kLimit = 1e9;
constexpr Pacer::Pace kPace{8e9, Seconds(0.025), Seconds(1), 0.0025};

struct Watched {
  double stopped_at_use = 0;  // 0 if it never was
  double cost = 0;
  int glances = 0;
};

// A minute of a pacer's life, on a made-up clock.
Watched simulate(const Curve& use, const Curve& others, double cost) {
  Pacer pacer(static_cast<std::uint64_t>(kLimit), kPace);
  Watched watched;
  // NOLINTNEXTLINE(bugprone-float-loop-counter): it is the clock
  for (double now = 0.02; now < 60; now += pacer.until_next_glance().count()) {
    ++watched.glances;
    if (!pacer.glance(Seconds(now), static_cast<std::uint64_t>(use(now) + others(now)))) continue;
    watched.cost += cost;
    if (use(now) > kLimit) {
      watched.stopped_at_use = use(now);
      break;
    }
    pacer.measured(static_cast<std::uint64_t>(use(now)), Seconds(cost));
  }
  return watched;
}

Curve steady(double level) {
  return [level](double) { return level; };
}

Curve rush(double start, double speed) {
  return [=](double now) { return std::max(now - start, 0.0) * speed; };
}

TEST(Pacer, GlancesLessOftenFarFromTheLimit) {
  EXPECT_LT(simulate(steady(0), steady(0), 1e-4).glances * 4,
            simulate(steady(0.99 * kLimit), steady(0), 1e-4).glances);
}

TEST(Pacer, CatchesARushWithinOneShortWait) {
  EXPECT_TRUE(rc::check([] {
    const double speed = *rc::gen::inRange(100, 8000) * 1e6;
    const double start = *rc::gen::inRange(0, 30'000) / 1e3;
    const double use = simulate(rush(start, speed), steady(5e9), 1e-4).stopped_at_use;
    RC_ASSERT(use > kLimit);
    RC_ASSERT(use <= kLimit + speed * kPace.shortest_wait.count());
  }));
}

TEST(Pacer, KeepsToItsShareNearTheLimitOnABusyHost) {
  const Curve churn = [](double now) { return static_cast<int>(now * 1000) % 100 * 1e6; };
  EXPECT_LT(simulate(steady(0.99 * kLimit), churn, 0.02).cost, 60 * 0.005);
}

TEST(Pacer, ALargeExcessIsCaughtWhateverItCosts) {
  const double use = simulate(rush(1, 1e9), steady(0), 5).stopped_at_use;
  EXPECT_GT(use, kLimit);
  EXPECT_LT(use, 1.3 * kLimit);
}

TEST(Pacer, GrowthThatOthersMaskIsStillCaught) {
  const Curve shrinking = [](double now) { return 1e11 - now * 1e8; };
  const double use = simulate(rush(0, 1e8), shrinking, 1e-4).stopped_at_use;
  EXPECT_GT(use, kLimit);
  EXPECT_LT(use, kLimit + 1.2e8);
}

}  // namespace
}  // namespace corral::sandbox
