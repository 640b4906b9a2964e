#pragma once

// The two ends of the channel on which the supervisor asks init for a cover.

#include <memory>
#include <string>

#include "base/channel.h"
#include "base/event_loop.h"
#include "sandbox/late_covers.h"
#include "sandbox/linux/init/root/root.h"

namespace corral::sandbox {

std::unique_ptr<LateCovers> ask_for_late_covers(Channel init, const std::string& project);

// In init, once it has entered the root. It throws from the loop if a cover fails.
class LateCoverServer {
 public:
  LateCoverServer(const Channel& supervisor, Root& root, EventLoop& loop);

 private:
  void serve();

  const Channel& supervisor_;
  Root& root_;
  EventLoop::Wait readable_;
};

}  // namespace corral::sandbox
