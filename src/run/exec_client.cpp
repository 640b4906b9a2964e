#include "run/exec_client.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/report.h"
#include "run/control/messages.h"
#include "run/control/sandbox_link.h"
#include "run/control/socket.h"
#include "terminal/signals.h"
#include "terminal/streams.h"

namespace corral::run {
namespace {

constexpr std::chrono::seconds kExecGracePeriod{5};

sandbox::OutputReserve reserve_of(const record::StoredRun& run) {
  const Channel::Message reply = ask_run(run, encode_request({ControlRequest::Kind::Status}));
  return sandbox::OutputReserve(decode_status(reply.bytes).disk_reserve);
}

class ExecClient {
 public:
  explicit ExecClient(const record::StoredRun& run)
      : run_(run), streams_(terminal::prepare_exec_streams(reserve_of(run))) {}

  void start(sandbox::ExecRequest request) {
    sandbox::CommandStreams side = streams_->take_command_side();
    Channel::Message reply =
        ask_run(run_, encode_request({.kind = ControlRequest::Kind::Exec,
                                      .command = describe_session(request),
                                      .wants_terminal = side.terminal.has_value()}));
    decode_reply(reply.bytes);
    request.streams = std::move(side.streams);
    if (side.terminal) give_terminal(request, std::move(reply.fds.at(2)), *side.terminal);
    const std::string folder = request.folder;
    lifeline_ = sandbox::send_exec_request(Channel(std::move(reply.fds.at(0))), std::move(request));
    const std::optional<sandbox::ExecAnswer> answer = sandbox::receive_exec_answer(lifeline_);
    if (!answer) throw Error(fmt::format("run {} ended before the command started", run_.id()));
    answer->check_start(folder);
    signals_.emplace(loop_, [this](int number) { on_signal(number); });
    if (side.terminal) master_ = duplicate(reply.fds.at(1).get());
    streams_->start(side.terminal ? std::move(reply.fds.at(1)) : Fd());
  }

  SessionEnd finish(std::optional<std::chrono::milliseconds> timeout) {
    SessionEnd end;
    const auto ended = loop_.on_readable(lifeline_.fd(), [this] { loop_.stop(); });
    const auto expire = [&] {
      end.timed_out = true;
      signal(SIGKILL);
    };
    const auto deadline = timeout ? loop_.after(*timeout, expire) : EventLoop::Wait();
    loop_.run();
    end.answer = sandbox::receive_exec_answer(lifeline_);
    streams_->finish();
    return end;
  }

 private:
  static void give_terminal(sandbox::ExecRequest& request, Fd terminal,
                            const sandbox::CommandStreams::Terminal& like) {
    check(tcsetattr(terminal.get(), TCSANOW, &like.modes), "set the terminal's modes");
    check(ioctl(terminal.get(), TIOCSWINSZ, &like.size), "set the terminal's size");
    for (Fd& stream : request.streams) {
      if (!stream) stream = duplicate(terminal.get());
    }
    request.terminal = std::move(terminal);
  }

  void signal(int number) const { lifeline_.send(std::string(1, static_cast<char>(number))); }

  void on_signal(int number) {
    if (number == SIGWINCH) return streams_->resize();
    // As if typed on its terminal, where a shell may have put another job in the foreground.
    const bool is_key = number == SIGINT || number == SIGQUIT;
    if (is_key && master_ && ioctl(master_.get(), TIOCSIG, number) == 0) return;
    if (number == SIGTSTP) {
      signal(SIGSTOP);  // it leads a session, and so would not hear SIGTSTP
      streams_->suspend();
      terminal::suspend_self();
      number = SIGCONT;
    }
    if (number == SIGCONT) streams_->resume();
    if ((number == SIGTERM || number == SIGHUP) && !std::exchange(was_told_to_end_, true)) {
      grace_ = loop_.after(kExecGracePeriod, [this] { signal(SIGKILL); });
    }
    signal(number);
  }

  const record::StoredRun& run_;
  EventLoop loop_;
  std::unique_ptr<terminal::Streams> streams_;
  std::optional<terminal::Signals> signals_;
  Channel lifeline_;
  Fd master_;
  EventLoop::Wait grace_;
  bool was_told_to_end_ = false;
};

}  // namespace

int SessionEnd::exit_status() const {
  if (timed_out) return kExitTimeout;
  if (!answer) return kExitSignalBase + SIGKILL;
  return answer->number + (answer->kind == sandbox::ExecAnswer::Kind::Killed ? kExitSignalBase : 0);
}

SessionEnd exec_in_run(const record::StoredRun& run, sandbox::ExecRequest request,
                       std::optional<std::chrono::milliseconds> timeout) {
  ExecClient session(run);
  session.start(std::move(request));
  return session.finish(timeout);
}

}  // namespace corral::run
