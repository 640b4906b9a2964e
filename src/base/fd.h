#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace corral {

// An owned descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { reset(); }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1);  // leaves errno as it was

 private:
  int number_ = -1;
};

struct Pipe {
  Fd reader;
  Fd writer;
};

Pipe make_pipe();
Fd duplicate(int fd);
void set_nonblocking(int fd, bool nonblocking);

// Waits as long as it takes, on a non-blocking descriptor too. False, with errno, on an error.
bool write_all(int fd, std::string_view bytes);

// Reads to the end. Nothing on an error, with errno: EFBIG if there is more than `limit`.
std::optional<std::string> read_all(int fd, std::size_t limit);

// For a short message that its reader would otherwise wait for without end. It outlasts a shortage
// of memory.
void write_insistently(int fd, std::string_view bytes);

}  // namespace corral
