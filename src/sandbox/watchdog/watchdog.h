#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/event_loop.h"
#include "sandbox/watchdog/meter.h"
#include "sandbox/watchdog/pacer.h"

namespace corral::sandbox {

// Watches one resource from an event loop, which it never holds up for long.
class Watchdog {
 public:
  // `over` is called once, when a measurement is above the limit, and the watching ends.
  Watchdog(EventLoop& loop, std::unique_ptr<Meter> meter, std::uint64_t limit,
           const Pacer::Pace& pace, std::function<void()> over);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  // For what outlasts the command: a last measurement, if the hint has risen enough to matter.
  [[nodiscard]] bool ends_over_limit(std::uint64_t hint_at_start);

  [[nodiscard]] std::uint64_t peak() const { return peak_; }

 private:
  void glance();
  void measure_some();
  void wait(Pacer::Seconds time, void (Watchdog::*next)());

  EventLoop& loop_;
  std::unique_ptr<Meter> meter_;
  std::uint64_t limit_;
  Pacer pacer_;
  std::function<void()> over_;
  EventLoop::Clock::time_point start_ = EventLoop::Clock::now();
  Pacer::Seconds cost_{};  // of the measurement under way
  bool measuring_ = false;
  std::uint64_t peak_ = 0;
  EventLoop::Wait timer_;
};

}  // namespace corral::sandbox
