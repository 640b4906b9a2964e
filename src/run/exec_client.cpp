#include "run/exec_client.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/report.h"
#include "record/describe.h"
#include "record/scrub.h"
#include "run/control/messages.h"
#include "run/control/socket.h"
#include "sandbox/spawner.h"
#include "terminal/signals.h"
#include "terminal/streams.h"

namespace corral::run {
namespace {

constexpr int kExecStartMilliseconds = 10'000;
constexpr std::chrono::seconds kExecGracePeriod{5};

std::optional<int> read_answer(const Fd& answers) {
  unsigned char byte = 0;
  return read(answers.get(), &byte, 1) == 1 ? std::optional<int>(byte) : std::nullopt;
}

sandbox::OutputReserve reserve_of(const record::StoredRun& run) {
  const Channel::Message reply = ask_run(run, encode_request({ControlRequest::Kind::Status}));
  return sandbox::OutputReserve(decode_status(reply.bytes).disk_reserve);
}

class ExecClient {
 public:
  explicit ExecClient(const record::StoredRun& run)
      : run_(run), streams_(terminal::prepare_exec_streams(reserve_of(run))) {}

  void start(const std::vector<std::string>& command) {
    sandbox::CommandStreams side = streams_->take_command_side();
    Channel::Message reply = ask_run(
        run_,
        encode_request({.kind = ControlRequest::Kind::Exec,
                        .command = record::describe_command({.command = record::scrub(command)}),
                        .wants_terminal = side.terminal.has_value()}));
    decode_reply(reply.bytes);
    spawner_ = Channel(std::move(reply.fds.at(0)));
    Pipe answers = make_pipe();
    answers_ = std::move(answers.reader);
    sandbox::ExecRequest request{command, std::move(side.streams), std::move(answers.writer)};
    if (side.terminal) give_terminal(request, std::move(reply.fds.at(2)), *side.terminal);
    sandbox::send_exec_request(spawner_, request);
    request = {};
    await_start();
    signals_.emplace(loop_, [this](int number) { on_signal(number); });
    if (side.terminal) master_ = duplicate(reply.fds.at(1).get());
    streams_->start(side.terminal ? std::move(reply.fds.at(1)) : Fd());
  }

  int finish() {
    const auto ended = loop_.on_readable(answers_.get(), [this] { loop_.stop(); });
    loop_.run();
    const std::optional<int> status = read_answer(answers_);
    streams_->finish();
    if (status) return *status;
    report(fmt::format("run {} has ended, or has killed the command's parent", run_.id()));
    return kExitSignalBase + SIGKILL;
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

  void await_start() const {
    pollfd answer{answers_.get(), POLLIN, 0};
    const std::optional<int> failure =
        poll(&answer, 1, kExecStartMilliseconds) > 0 ? read_answer(answers_) : std::nullopt;
    if (failure == 0) return;
    throw Error(failure ? SystemError("start a process in run " + run_.id(), *failure).what()
                        : fmt::format("run {} did not start the command", run_.id()),
                {{"it may be at a limit; see", "corral ps"}});
  }

  void signal(int number) const { spawner_.send(std::string(1, static_cast<char>(number))); }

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
  Channel spawner_;
  Fd answers_;
  Fd master_;
  EventLoop::Wait grace_;
  bool was_told_to_end_ = false;
};

}  // namespace

int exec_in_run(const record::StoredRun& run, const std::vector<std::string>& command) {
  ExecClient session(run);
  session.start(command);
  return session.finish();
}

}  // namespace corral::run
