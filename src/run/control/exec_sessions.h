#pragma once

#include "base/channel.h"
#include "plan/plan.h"
#include "record/event.h"
#include "run/control/messages.h"
#include "sandbox/sandbox.h"

namespace corral::run {

// A run's answers to `corral ps`, `exec` and `attach`. For the last two it only introduces the user
// to the spawner or the console, and takes no further part.
class SessionServer {
 public:
  // `console` is null unless the run is detached.
  SessionServer(record::EventSink& log, const Channel* console) : log_(log), console_(console) {}

  // Before the launch: asks for a spawner, if the run is one that a user may want to enter.
  void prepare(const plan::Plan& plan, sandbox::CommandStreams& streams);

  // Throws to refuse.
  Channel::Message answer(const ControlRequest& request, sandbox::Sandbox& sandbox);

 private:
  Channel::Message admit_exec(const ControlRequest& request, sandbox::Sandbox& sandbox);
  [[nodiscard]] Channel::Message admit_viewer() const;

  record::EventSink& log_;
  const Channel* console_;
  Channel spawner_;
  std::optional<std::uint64_t> disk_reserve_;
  bool is_under_gvisor_ = false;
};

}  // namespace corral::run
