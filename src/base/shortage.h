#pragma once

// A call that fails for want of memory or descriptors has given no answer: its file may well be
// there, and its peer alive.

#include <cerrno>
#include <string_view>

#include "base/error.h"

namespace corral {

inline bool is_shortage(int code) {
  return code == ENOMEM || code == ENOBUFS || code == EMFILE || code == ENFILE;
}

// After a failed call, whose other errors are answers.
inline void throw_if_shortage(std::string_view action, std::string_view subject = {}) {
  if (is_shortage(errno)) throw_errno(action, subject);
}

// Whether a read or write that has just failed has lost nothing, and can be made again.
inline bool may_try_again() {
  return errno == EAGAIN || errno == EINTR || errno == ENOMEM || errno == ENOBUFS;
}

}  // namespace corral
