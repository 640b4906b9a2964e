#pragma once

#include <chrono>
#include <cstdint>

namespace corral::sandbox {

// Decides when the use of one resource is worth measuring. Measuring is dear, so in between it
// follows a hint: a cheap figure, such as the whole host's use, that rises when the sandbox's does.
class Pacer {
 public:
  using Seconds = std::chrono::duration<double>;

  struct Pace {
    double fastest_growth = 0;  // in a second: no glance is needed before that reaches the limit
    Seconds shortest_wait{0.02};
    Seconds longest_wait{1};  // also how old a measurement may get, since a hint can be masked
    double cpu_share = 0;     // of one core, for measuring
  };

  Pacer(std::uint64_t limit, const Pace& pace);

  // Takes the hint, `now` after the start. True if it is time to measure.
  bool glance(Seconds now, std::uint64_t hint);

  // The result of the measurement that the last glance asked for, and the CPU time it took.
  void measured(std::uint64_t used, Seconds cost);

  [[nodiscard]] Seconds until_next_glance() const;

 private:
  [[nodiscard]] double estimate() const { return used_ + (hint_ - lowest_hint_); }

  double limit_;
  Pace pace_;
  Seconds credit_;  // CPU time that may still be spent; negative after a dear measurement
  Seconds glanced_at_{};
  Seconds measured_at_{};
  bool ever_measured_ = false;
  double used_ = 0;
  double hint_ = 0;
  double lowest_hint_ = 0;  // since the last measurement
  double growth_ = 0;       // of the hint in a second, between the last two glances
};

}  // namespace corral::sandbox
