#pragma once

#include <unistd.h>

#include <cstddef>
#include <memory>

#include "base/error.h"

namespace corral::record {

// corral's own words while the command runs. The sandbox can fill or stop standard error, and that
// must not stall the supervisor, so a thread writes them.
class Notices {
 public:
  static constexpr std::size_t kMaxUnwritten = 16384;  // bytes; a notice past that is dropped

  explicit Notices(int fd = STDERR_FILENO) : fd_(fd) {}
  Notices(const Notices&) = delete;
  Notices& operator=(const Notices&) = delete;
  ~Notices();  // waits up to a second for what is unwritten

  void say(const Error& notice);

 private:
  struct Queue;

  int fd_;
  std::shared_ptr<Queue> queue_;
};

}  // namespace corral::record
