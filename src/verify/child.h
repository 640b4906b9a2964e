#pragma once

#include <sys/types.h>

#include <functional>
#include <utility>

namespace corral::verify {

// A forked process, away from the terminal, that ends with this object or with corral.
class Child {
 public:
  explicit Child(const std::function<int()>& body);
  Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)) {}
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  int wait();  // the exit status, or -1 after a signal

 private:
  pid_t pid_;
};

// Each platform's part: this process dies when its parent does.
void tie_to_parent();

}  // namespace corral::verify
