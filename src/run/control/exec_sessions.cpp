#include "run/control/exec_sessions.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/open_files.h"
#include "base/shortage.h"
#include "run/control/sandbox_link.h"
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
  const Channel::Status status =
      terminal::send_tagged(host, terminal::ConsoleTag::Viewer, {}, std::array{its.fd()});
  if (status == Channel::Status::Failed) throw_if_shortage("pass on the request");
  if (status == Channel::Status::Done) {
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
  if (plan.run.invocation.name.empty() && console_ == nullptr && creation_ == nullptr &&
      !(streams.terminal && has_room)) {
    return;
  }
  auto [here, there] = Channel::make_pair();
  set_nonblocking(here.fd(), true);
  sessions_ = std::move(here);
  streams.exec_requests = duplicate(there.fd());
  greeting_ =
      SandboxLink::greeting(record_.stored(), plan.locations.project, !plan.launch.staged.empty());
}

void SessionServer::greet_creator(sandbox::Sandbox& sandbox) {
  if (creation_ == nullptr) return;
  const Channel::Message greeting = admit_link(sandbox, !creation_->is_kept);
  const Channel::Status status = creation_->creator.send(greeting.bytes, numbers_of(greeting.fds));
  if (status == Channel::Status::Failed) throw_errno("hand the sandbox to its creator");
  // Nobody would know of a run whose creator has gone.
  if (status != Channel::Status::Done) discard(sandbox);
}

Channel::Message SessionServer::answer(const ControlRequest& request, sandbox::Sandbox& sandbox) {
  if (request.kind == ControlRequest::Kind::Exec) return admit_exec(request, sandbox);
  if (request.kind == ControlRequest::Kind::Attach) return admit_viewer();
  if (request.kind == ControlRequest::Kind::Link) return admit_link(sandbox, false);
  return {encode_reply(RunStatus{console_ != nullptr, sandbox.current_use(), disk_reserve_})};
}

Channel::Message SessionServer::introduce_to_sessions() const {
  if (is_under_gvisor_) {
    throw Error("a run under gVisor takes no further commands",
                {{"start another run in the project", "corral shell --runtime gvisor"}});
  }
  if (sessions_.fd() < 0) {
    throw Error("this run was not started to take further commands",
                {{"next time, give it a name", "corral run --name NAME -- COMMAND"}});
  }
  Channel::Message reply = introduce_to(sessions_);
  if (reply.fds.empty()) throw Error("this run is ending, and takes no further commands");
  return reply;
}

Channel::Message SessionServer::admit_exec(const ControlRequest& request,
                                           sandbox::Sandbox& sandbox) {
  Channel::Message reply = introduce_to_sessions();
  if (request.wants_terminal) {
    sandbox::Pty pty = sandbox.open_terminal();
    reply.fds.push_back(std::move(pty.master));
    reply.fds.push_back(std::move(pty.command_side));
  }
  record_.add({.kind = record::Event::Kind::Exec, .reason = request.command});
  return reply;
}

Channel::Message SessionServer::admit_link(sandbox::Sandbox& sandbox, bool owns_run) {
  Channel::Message reply = introduce_to_sessions();
  auto [here, there] = Channel::make_pair();
  set_nonblocking(here.fd(), true);
  reply.bytes = greeting_;
  reply.fds.push_back(duplicate(there.fd()));
  const auto client = clients_.insert(clients_.end(), {std::move(here), owns_run});
  client->readable =
      loop_.on_readable(client->channel.fd(), [this, client, &sandbox] { obey(client, sandbox); });
  return reply;
}

// A run with a command of its own is not paused, as that would be taken for Ctrl-Z.
void SessionServer::obey(std::list<Client>::iterator client, sandbox::Sandbox& sandbox) {
  Channel::Message message;
  const Channel::Status status = client->channel.receive(message);
  if (status != Channel::Status::Done && status != Channel::Status::Closed && may_try_again())
    return;
  if (status != Channel::Status::Done) {
    const bool paused = client->pauses;
    if (client->owns_run) discard(sandbox);
    clients_.erase(client);
    if (paused && std::ranges::none_of(clients_, &Client::pauses)) sandbox.signal(SIGCONT);
    return;
  }
  switch (static_cast<LinkOrder>(message.bytes.front())) {
    case LinkOrder::Note:
      return record_.add({.kind = record::Event::Kind::Exec, .reason = message.bytes.substr(1)});
    case LinkOrder::Pause:
      client->pauses = creation_ != nullptr;
      if (client->pauses) sandbox.signal(SIGSTOP);
      if (client->pauses) sandbox.current_use();  // its answer comes after the signal has gone out
      while (client->channel.send(message.bytes) == Channel::Status::Failed && may_try_again())
        continue;
      return;
    case LinkOrder::Stop:
      client->owns_run = false;
      kill(getpid(), SIGTERM);
      return;
    case LinkOrder::Discard:
      return discard(sandbox);
  }
}

void SessionServer::discard(sandbox::Sandbox& sandbox) {
  is_discarded_ = true;
  sandbox.signal(SIGKILL);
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
