#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/event_loop.h"
#include "base/fd.h"
#include "sandbox/outcome.h"
#include "sandbox/watchdog/write_meter.h"

namespace corral::sandbox {

// What a run must leave free of a file system's bytes, or of its inodes.
struct Reserve {
  std::uint64_t kept = 0;
  std::uint64_t headroom = 0;  // the run is stopped this much earlier, as stopping it takes time
  std::uint64_t little = 0;    // what it may take however full the file system is

  // `asked` is the policy's `disk_reserve`.
  static Reserve of_bytes(std::uint64_t size, std::optional<std::uint64_t> asked);
  static Reserve of_files(std::uint64_t count);

  [[nodiscard]] bool is_near(std::uint64_t free) const { return free < kept + headroom; }

  // What a run may take once the reserve is near, if this much was free when counting began.
  [[nodiscard]] std::uint64_t allowance(std::uint64_t free) const;
};

// Stops a run before it takes the reserve of one file system. Free space costs one call to read, so
// that is all it does until the reserve is near. Only then does it ask whose writes they are.
class ReserveWatch {
 public:
  struct Place {
    std::string path;
    Fd opened;
  };

  // `over` is called once, and the watching ends.
  ReserveWatch(EventLoop& loop, Place place, std::optional<std::uint64_t> asked,
               std::unique_ptr<WriteMeter> meter, std::function<void()> over);
  ReserveWatch(const ReserveWatch&) = delete;
  ReserveWatch& operator=(const ReserveWatch&) = delete;

  // Once the run's processes are gone. Nothing, unless the run was stopped here or has ended with a
  // part of the reserve taken.
  [[nodiscard]] std::optional<LowDisk> conclude();

 private:
  using Clock = EventLoop::Clock;
  using Seconds = std::chrono::duration<double>;

  struct Gauge {
    Reserve reserve;
    double fastest_fall = 0;  // in a second
    std::uint64_t free = 0;
    std::uint64_t free_before = 0;   // at the glance before
    std::uint64_t free_at_base = 0;  // what a loss is counted from
    std::uint64_t free_at_verdict = UINT64_MAX;

    [[nodiscard]] std::uint64_t lost() const;
    [[nodiscard]] std::uint64_t allowance() const { return reserve.allowance(free_at_base); }
    [[nodiscard]] bool is_at_stake() const { return reserve.is_near(free) && lost() > allowance(); }
    [[nodiscard]] bool needs_verdict() const;
    [[nodiscard]] Seconds safe_time() const;
  };

  void read_gauges();
  void glance();
  void wait(Seconds at_least);
  void restart_meter();
  void acquit();
  [[nodiscard]] std::optional<bool> judge();

  EventLoop& loop_;
  Place place_;
  std::unique_ptr<WriteMeter> meter_;
  std::function<void()> over_;
  Gauge bytes_;
  Gauge files_;
  Clock::time_point restarted_at_ = Clock::now();
  Seconds cost_of_restart_{};
  bool is_judging_ = false;
  std::optional<LowDisk> found_;
  EventLoop::Wait timer_;
};

}  // namespace corral::sandbox
