#pragma once

#include <linux/seccomp.h>
#include <sys/uio.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "base/fd.h"

namespace corral::sandbox {

// Thrown by a handler: the call fails with this errno.
struct CallFailed {
  int code = 0;
};

// A system call that waits for the supervisor. Its caller's other threads still run, so what is
// read here is a copy: a handler may act on it, but must not check it and let the call proceed.
class Call {
 public:
  Call(int listener, const seccomp_notif& notice) : listener_(listener), notice_(notice) {}

  [[nodiscard]] std::uint64_t id() const { return notice_.id; }
  [[nodiscard]] pid_t thread() const { return static_cast<pid_t>(notice_.pid); }
  [[nodiscard]] int number() const { return notice_.data.nr; }
  [[nodiscard]] std::uint64_t argument(std::size_t index) const { return notice_.data.args[index]; }
  [[nodiscard]] int int_argument(std::size_t index) const {
    return static_cast<int>(argument(index));
  }
  [[nodiscard]] bool repeats(const Call& earlier) const;

  // These throw CallFailed.
  void read(std::uint64_t address, void* into, std::size_t size) const;
  void read(std::span<const iovec> pieces, void* into, std::size_t size) const;
  [[nodiscard]] std::string read_path(std::uint64_t address) const;
  void write(std::uint64_t address, const void* from, std::size_t size) const;
  [[nodiscard]] Fd descriptor(int number) const;

  // "/proc/THREAD/NAME"
  [[nodiscard]] std::string proc_path(std::string_view name) const;
  // The link there for a descriptor of the caller's, or for AT_FDCWD.
  [[nodiscard]] std::string folder_link(int folder) const;
  [[nodiscard]] bool is_only_thread() const;

  // A thread's id may pass to another process once it is dead, so a handler confirms between
  // reading and acting.
  [[nodiscard]] bool is_waiting() const;
  void confirm() const;

 private:
  [[nodiscard]] Fd open_process() const;

  int listener_;
  seccomp_notif notice_;
};

struct Reply {
  enum class Kind { Proceed, Done, Later };

  // The kernel carries out the call, under the sandbox's own locks.
  static Reply proceed() { return {}; }
  // A result, or a negated errno.
  static Reply done(std::int64_t result) { return {Kind::Done, result}; }
  // To be tried again when `writable` is, or shortly if that is -1.
  // `so_far` is the result of a call that is partly done, should it get no further.
  static Reply later(int writable, std::function<Reply()> retry, std::int64_t so_far = 0) {
    return {Kind::Later, so_far, writable, std::move(retry)};
  }

  Kind kind = Kind::Proceed;
  std::int64_t result = 0;
  int writable = -1;
  std::function<Reply()> retry;
};

// O_PATH, by openat2 with these RESOLVE_ flags. It tries again if a rename got in the way.
Fd open_resolving(const Fd& start, const std::string& path, std::uint64_t resolve);

}  // namespace corral::sandbox
