#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <utility>

#include "base/event_loop.h"
#include "base/fd.h"

namespace corral::sandbox {

// Tells that some watched folder has a new entry, though not which, by dnotify. Unlike inotify, of
// which a user has 128 instances by default, it has no limit and is quick to close.
class FolderSignals {
 public:
  static bool are_offered();

  FolderSignals(EventLoop& loop, std::function<void()> on_change);

  // False, with errno, on failure.
  bool watch(int folder);

 private:
  std::function<void()> on_change_;
  Fd signals_;
  std::map<std::pair<dev_t, ino_t>, Fd> folders_;
  EventLoop::Wait readable_;
};

}  // namespace corral::sandbox
