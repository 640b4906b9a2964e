#pragma once

#include <list>

#include "base/channel.h"
#include "base/event_loop.h"
#include "plan/plan.h"
#include "record/run_record.h"
#include "run/control/messages.h"
#include "run/creation.h"
#include "sandbox/sandbox.h"

namespace corral::run {

// A run's answers to `corral ps`, `exec`, `attach` and a SandboxLink. It only introduces the user
// to the run's sessions or its console, and no stream passes through it.
class SessionServer {
 public:
  // `console` is null unless the run is detached, and `creation` unless it is created.
  SessionServer(record::RunRecord& record, EventLoop& loop, const Channel* console,
                const Creation* creation)
      : record_(record), loop_(loop), console_(console), creation_(creation) {}

  // Before the launch: asks for a spawner, if the run is one that a user may want to enter.
  void prepare(const plan::Plan& plan, sandbox::CommandStreams& streams);

  // Once a created run is ready for sessions.
  void greet_creator(sandbox::Sandbox& sandbox);

  // Throws to refuse.
  Channel::Message answer(const ControlRequest& request, sandbox::Sandbox& sandbox);

  // Whether the run was told to drop what it has staged.
  [[nodiscard]] bool is_discarded() const { return is_discarded_; }

 private:
  struct Client {
    Channel channel;
    bool owns_run = false;
    bool pauses = false;
    EventLoop::Wait readable;
  };

  [[nodiscard]] Channel::Message introduce_to_sessions() const;
  Channel::Message admit_exec(const ControlRequest& request, sandbox::Sandbox& sandbox);
  Channel::Message admit_link(sandbox::Sandbox& sandbox, bool owns_run);
  [[nodiscard]] Channel::Message admit_viewer() const;
  void obey(std::list<Client>::iterator client, sandbox::Sandbox& sandbox);
  void discard(sandbox::Sandbox& sandbox);

  record::RunRecord& record_;
  EventLoop& loop_;
  const Channel* console_;
  const Creation* creation_;
  Channel sessions_;
  std::list<Client> clients_;
  std::string greeting_;
  std::optional<std::uint64_t> disk_reserve_;
  bool is_under_gvisor_ = false;
  bool is_discarded_ = false;
};

}  // namespace corral::run
