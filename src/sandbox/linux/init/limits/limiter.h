#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "plan/limits.h"
#include "sandbox/linux/init/limits/cgroup_files.h"
#include "sandbox/outcome.h"
#include "sandbox/writable_places.h"

namespace corral::sandbox {

struct LimitSetup {
  plan::Limits limits;
  std::vector<WritablePlace> locations;
  std::optional<std::uint64_t> largest_allocation;
  std::optional<CgroupFiles> cgroup;
  bool has_engine = false;
};

// Holds a sandbox to its limits. The watching is init's job, so it goes on while corral is
// suspended. The command inherits a copy.
class Limiter {
 public:
  // Where the command can store things, as paths in the sandbox.
  struct Storage {
    std::string temporary;             // on the one tmpfs behind /tmp, /var/tmp and /dev/shm
    std::vector<std::string> on_disk;  // the private home and the writable grants
    std::string home;                  // the one that counts in full; the others, as they grow
    std::string images;                // the engine's store, if any, which counts in full too
  };

  virtual ~Limiter() = default;

  // In init, before it takes the command's id and closes itself to debuggers.
  virtual void begin_init() = 0;

  // In init, inside the new root, after fork_command() and before the command executes. `over` ends
  // the run.
  virtual void watch(EventLoop& loop, const Storage& storage, std::function<void(Limit)> over) = 0;

  // In init, after watch(): the command can now write there too.
  virtual void watch_more(const std::vector<WritablePlace>& places) = 0;

  // In init: as fork(). The child is not yet in a cgroup namespace of its own.
  virtual pid_t fork_command() = 0;

  // In that child, while it still has capabilities: sets what is per process, and checks it.
  virtual void bind_command() = 0;

  // In init, after watch(): measures afresh.
  virtual CurrentUse current_use() = 0;

  // In init, when the command has ended, though what it started may still run.
  virtual void command_ended(const Outcome& outcome) = 0;

  // In init, once every process is reaped: fills in the usage and any limit that was run into.
  virtual void conclude(Outcome& outcome) = 0;
};

std::unique_ptr<Limiter> make_limiter(LimitSetup setup);

}  // namespace corral::sandbox
