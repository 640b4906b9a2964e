#pragma once

#include <sys/types.h>

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "workspace/guard/scope.h"

namespace corral::workspace {

// A command can close a folder to listing or to renames and still let git read what is in it. This
// opens such folders to their owner, and gives them their modes back when it goes.
class Unlocker {
 public:
  explicit Unlocker(const GuardScope& scope) : scope_(scope) {}
  Unlocker(const Unlocker&) = delete;
  Unlocker& operator=(const Unlocker&) = delete;
  ~Unlocker();

  // With those above it that the command could change. Any thread may call it.
  void unlock(const std::string& folder, mode_t wanted);

 private:
  const GuardScope& scope_;
  std::mutex mutex_;
  std::vector<std::pair<std::string, mode_t>> unlocked_;
};

}  // namespace corral::workspace
