#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "plan/guard.h"
#include "record/store.h"
#include "workspace/guard/pending.h"

namespace corral::workspace {

// Live mode's guard for one run. If it goes without finish(), the next corral command sweeps for
// it.
class LiveGuard {
 public:
  // Both are called from the guard's own thread.
  struct Events {
    std::function<void(const HeldFile&)> held;  // though the user may have written it
    std::function<void()> overwhelmed;          // it must end the command, which plants too much
  };

  // Before the launch. It and start() throw to refuse it.
  LiveGuard(const plan::GuardSpec& plan, const host::Locations& locations,
            const record::StoredRun& run);
  LiveGuard(const LiveGuard&) = delete;
  LiveGuard& operator=(const LiveGuard&) = delete;
  ~LiveGuard();

  // What the sandbox is to have at kGuardFolder and kLinkedCopies.
  [[nodiscard]] std::string shared_folder() const;
  [[nodiscard]] std::string links_folder() const;
  // The sandbox's end of sandbox/guard_link.h.
  Fd open_link();

  // While the sandbox is being built. Gives the guarded files that it had to make read-only.
  std::vector<std::string> start(Events events);

  // Guards more roots. `show` lets the command reach them, once what they hold is known. Gives the
  // same as start().
  std::vector<std::string> add_roots(const plan::GuardSpec& more,
                                     const std::function<void()>& show);

  // Lets it see whether the sandbox is idle now, since it is about to be stopped, or just was.
  void note_pause();

  // When no process of the run is left. It lists the changes under the project if asked.
  // `has_written` is called once it will change no more of the host's files, and has noted the
  // time.
  GuardResult finish(
      bool lists_changes, const std::function<void()>& has_written = [] {});

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace corral::workspace
