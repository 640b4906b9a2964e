#include "sandbox/exec/sessions.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/shortage.h"

namespace corral::sandbox {
namespace {

constexpr int kMostStartAttempts = 20;
constexpr std::chrono::seconds kTimeForBirth{3};

// Then the message is still there, for the loop's next turn.
bool is_put_off(Channel::Status status) {
  return status == Channel::Status::Failed && may_try_again();
}

// Without it, the client would take the run to have ended.
void send_answer(const Channel& lifeline, ExecAnswer answer) {
  if (lifeline.send(answer.bytes()) == Channel::Status::Failed)
    throw_if_shortage("report on a command of exec");
}

}  // namespace

ExecSessions::ExecSessions(EventLoop& loop, Channel supervisor, Start start,
                           std::function<void()> on_supervisor_gone)
    : loop_(loop),
      start_(std::move(start)),
      on_supervisor_gone_(std::move(on_supervisor_gone)),
      supervisor_{std::move(supervisor)} {
  supervisor_.readable = loop_.on_readable(supervisor_.channel.fd(), [this] { admit_link(); });
}

// A message is also cut short when the descriptors have run out, so only an empty one is the end.
void ExecSessions::admit_link() {
  Channel::Message message;
  if (is_put_off(supervisor_.channel.receive(message))) return;
  if (message.bytes.empty()) {
    supervisor_.readable.cancel();
    if (on_supervisor_gone_) on_supervisor_gone_();
  } else if (!message.fds.empty()) {
    const auto link = links_.insert(links_.end(), {Channel(std::move(message.fds.front()))});
    link->readable = loop_.on_readable(link->channel.fd(), [this, link] { read_link(link); });
  }
}

void ExecSessions::read_link(std::list<Listener>::iterator link) {
  Channel::Message message;
  const Channel::Status status = link->channel.receive(message);
  if (is_put_off(status)) return;
  const bool is_whole = status == Channel::Status::Done;
  if (message.bytes.empty()) links_.erase(link);
  if (!is_whole || message.fds.empty()) return;
  Channel lifeline(std::move(message.fds.back()));
  message.fds.pop_back();
  if (waiting_.size() == kMaxWaiting) {
    lifeline.send(ExecAnswer{ExecAnswer::Kind::Refused, EAGAIN}.bytes());
    return;
  }
  waiting_.push_back({std::move(message), std::move(lifeline)});
  if (waiting_.size() == 1) attempt();
}

// Closing the last attempt's pipe keeps a process that is only late from running the command too.
void ExecSessions::attempt() {
  Waiting& first = waiting_.front();
  if (first.attempts == kMostStartAttempts) return settle({ExecAnswer::Kind::Refused, EAGAIN});
  try {
    Pipe pipe = make_pipe();
    set_nonblocking(pipe.reader.get(), true);
    birth_ = std::move(pipe.reader);
    born_ = loop_.on_readable(birth_.get(), [this] { read_birth(); });
    patience_ = loop_.after(kTimeForBirth, [this] { attempt(); });
    start_(first.request, pipe.writer, first.attempts++ > 0);
  } catch (const SystemError& error) {
    settle({ExecAnswer::Kind::Refused, error.code()});
  }
}

void ExecSessions::read_birth() {
  std::string bytes(sizeof(ExecAnswer), '\0');
  ssize_t count = 0;
  // note_end() has no later turn to try again in.
  while ((count = read(birth_.get(), bytes.data(), bytes.size())) < 0 && is_shortage(errno))
    continue;
  if (count < 0) return;
  bytes.resize(count);
  const std::optional<ExecAnswer> answer = ExecAnswer::from(bytes);
  answer ? settle(*answer) : attempt();
}

void ExecSessions::settle(ExecAnswer answer) {
  born_.cancel();
  patience_.cancel();
  birth_.reset();
  Channel lifeline = std::move(waiting_.front().lifeline);
  waiting_.pop_front();
  send_answer(lifeline, answer);
  if (const pid_t session = answer.number; answer.kind == ExecAnswer::Kind::Started) {
    const int number = lifeline.fd();
    running_[session] = {std::move(lifeline),
                         loop_.on_readable(number, [this, session] { read_lifeline(session); })};
  }
  if (!waiting_.empty()) attempt();
}

void ExecSessions::read_lifeline(pid_t session) {
  Channel::Message message;
  const Channel::Status status = running_.at(session).channel.receive(message);
  if (is_put_off(status)) return;
  const bool is_there = status == Channel::Status::Done;
  kill(-session, is_there ? message.bytes.front() : SIGKILL);
  if (!is_there) running_.erase(session);
}

void ExecSessions::note_end(pid_t child, int wait_status) {
  if (birth_) read_birth();  // it may have ended before that was read
  const auto session = running_.find(child);
  if (session == running_.end()) return;
  const ExecAnswer answer = WIFEXITED(wait_status)
                                ? ExecAnswer{ExecAnswer::Kind::Exited, WEXITSTATUS(wait_status)}
                                : ExecAnswer{ExecAnswer::Kind::Killed, WTERMSIG(wait_status)};
  send_answer(session->second.channel, answer);
  running_.erase(session);
}

}  // namespace corral::sandbox
