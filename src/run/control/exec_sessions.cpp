#include "run/control/exec_sessions.h"

#include <array>

#include "sandbox/writable_places.h"
#include "terminal/detach/messages.h"

namespace corral::run {
namespace {

// The spawner is one of the run's processes, which a tight limit should not lose unasked.
constexpr std::uint32_t kFewestProcessesWithSpawner = 16;

// Gives one end of a new link to `host`, and a reply that carries the other. Empty if it has gone.
Channel::Message introduce_to(const Channel& host) {
  auto [its, users] = Channel::make_pair();
  Channel::Message reply;
  if (terminal::send_tagged(host, terminal::ConsoleTag::Viewer, {}, std::array{its.fd()}) ==
      Channel::Status::Done) {
    reply.bytes = encode_reply(std::vector<WaitingHost>());
    reply.fds.push_back(duplicate(users.fd()));
  }
  return reply;
}

}  // namespace

// Other launches are spared its two forks.
void SessionServer::prepare(const plan::Plan& plan, sandbox::CommandStreams& streams) {
  disk_reserve_ = sandbox::asked_reserve(plan.launch.limits);
  is_under_gvisor_ = plan.launch.gvisor.has_value();
  if (is_under_gvisor_) return;
  const auto& max_pids = plan.launch.limits.resources.max_pids;
  const bool has_room = !max_pids || max_pids->value >= kFewestProcessesWithSpawner;
  if (plan.run.invocation.name.empty() && console_ == nullptr && !(streams.terminal && has_room))
    return;
  auto [here, there] = Channel::make_pair();
  set_nonblocking(here.fd(), true);  // the sandbox can stop the spawner
  spawner_ = std::move(here);
  streams.exec_requests = duplicate(there.fd());
}

Channel::Message SessionServer::answer(const ControlRequest& request, sandbox::Sandbox& sandbox) {
  if (request.kind == ControlRequest::Kind::Exec) return admit_exec(request, sandbox);
  if (request.kind == ControlRequest::Kind::Attach) return admit_viewer();
  return {encode_reply(RunStatus{console_ != nullptr, sandbox.current_use(), disk_reserve_})};
}

Channel::Message SessionServer::admit_exec(const ControlRequest& request,
                                           sandbox::Sandbox& sandbox) {
  if (is_under_gvisor_) {
    throw Error("a run under gVisor takes no further commands",
                {{"start another run in the project", "corral shell --runtime gvisor"}});
  }
  if (spawner_.fd() < 0) {
    throw Error("this run was not started to take further commands",
                {{"next time, give it a name", "corral run --name NAME -- COMMAND"}});
  }
  Channel::Message reply = introduce_to(spawner_);
  if (reply.fds.empty()) {
    throw Error(
        "this run has no process to start commands: the sandbox killed it, or a limit left no room",
        {{"start another run in the project", "corral shell"}});
  }
  if (request.wants_terminal) {
    sandbox::Pty pty = sandbox.open_terminal();
    reply.fds.push_back(std::move(pty.master));
    reply.fds.push_back(std::move(pty.command_side));
  }
  log_.add({.kind = record::Event::Kind::Exec, .reason = request.command});
  return reply;
}

Channel::Message SessionServer::admit_viewer() const {
  if (console_ == nullptr) {
    throw Error("this run is not detached: its streams are where it was started",
                {{"for a shell inside it", "corral exec RUN"},
                 {"next time", "corral run --detach -- COMMAND"}});
  }
  Channel::Message reply = introduce_to(*console_);
  if (reply.fds.empty()) throw Error("the process that held this run's terminal has gone");
  return reply;
}

}  // namespace corral::run
