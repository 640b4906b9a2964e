#pragma once

#include <ctime>

namespace corral::sandbox {

// The supervisor shares a socket's flags with the command, which can make it blocking, or make
// closing it linger, at any moment. While this is armed, such a wait ends with EINTR.
class StallGuard {
 public:
  class [[nodiscard]] Armed {
   public:
    explicit Armed(const StallGuard& guard);
    Armed(const Armed&) = delete;
    Armed& operator=(const Armed&) = delete;
    ~Armed();

   private:
    timer_t timer_;
  };

  StallGuard();  // for the calling thread
  StallGuard(const StallGuard&) = delete;
  StallGuard& operator=(const StallGuard&) = delete;
  ~StallGuard();

 private:
  timer_t timer_{};
};

}  // namespace corral::sandbox
