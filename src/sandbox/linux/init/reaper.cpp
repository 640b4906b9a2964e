#include "sandbox/linux/init/reaper.h"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/files.h"
#include "sandbox/linux/command/inside_network.h"
#include "sandbox/linux/init/leftovers.h"
#include "sandbox/linux/init/pty.h"

namespace corral::sandbox {

Reaper::Reaper(EventLoop& loop, const InitLink& supervisor, Limiter& limiter)
    : loop_(loop), supervisor_(supervisor), limiter_(limiter) {
  // Pid 1 never gets a signal that it neither handles nor blocks.
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : {SIGCHLD, SIGHUP, SIGTTOU}) sigaddset(&wanted, number);
  check(sigprocmask(SIG_SETMASK, &wanted, nullptr), "block signals");
  signals_.reset(check(signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK), "receive signals"));
}

Outcome Reaper::wait_for(pid_t command) {
  command_ = command;
  const auto signals = loop_.on_readable(signals_.get(), [this] { read_signal(); });
  const auto requests = loop_.on_readable(supervisor_.setup.fd(), [this] { serve_request(); });
  const auto orders = loop_.on_readable(supervisor_.control.fd(), [this] {
    obey(expect_message(supervisor_.control, InitMessage::Kind::Signal).number());
  });
  while (!outcome_) loop_.run();
  return *outcome_;
}

void Reaper::obey(int signal) {
  if (leftovers_) {
    if (is_ending_signal(signal)) leftovers_->cut_short();
    return;
  }
  was_killed_ = was_killed_ || signal == SIGKILL;
  if (command_ != 0) return pass_on(signal);
  kill(-1, signal);
  if (is_ending_signal(signal)) command_ended({});
}

void Reaper::command_ended(const Outcome& outcome) {
  limiter_.command_ended(outcome);
  leftovers_.emplace(loop_, processes_left_inside, [this, outcome](const Leftovers& ended) {
    Outcome whole = outcome;
    whole.leftovers = ended;
    end(whole);
  });
  if (was_killed_) leftovers_->cut_short();
}

void Reaper::pass_on(int number) const {
  // Ctrl-C is for the job that a shell has put in the foreground.
  const bool is_key = number == SIGINT || number == SIGQUIT;
  const Fd terminal(is_key ? open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1);
  const pid_t job = terminal ? tcgetpgrp(terminal.get()) : 0;
  if (job > 1 && kill(-job, number) == 0) return;
  // The command may have moved to a group of its own making.
  const pid_t group = getpgid(command_);
  kill(group > 1 ? -group : command_, number);
}

void kill_and_reap_all() {
  // One kill reaches all: the kernel lets no fork complete once it has begun.
  kill(-1, SIGKILL);
  while (waitpid(-1, nullptr, __WALL) > 0 || errno == EINTR) {
  }
}

void Reaper::end_over(Limit limit) {
  // The command itself has finished in time.
  if (leftovers_ && limit == Limit::Timeout) return leftovers_->cut_short();
  kill(-1, SIGKILL);
  end({Outcome::Kind::OverLimit, SIGKILL, limit});
}

void Reaper::end(const Outcome& outcome) {
  if (!outcome_) outcome_ = outcome;
  loop_.stop();
}

void Reaper::read_signal() {
  signalfd_siginfo signal{};
  if (read(signals_.get(), &signal, sizeof signal) != sizeof signal) return;
  if (signal.ssi_signo == SIGHUP && signal.ssi_code == SI_KERNEL && command_ != 0) {
    // The terminal has gone, and only its session's leader is told.
    kill(-command_, SIGHUP);
    kill(-command_, SIGCONT);
  }
  // A storm of orphans must not keep the limits from being checked.
  constexpr int kMaxAtOnce = 256;
  for (int reaped = 0; reaped < kMaxAtOnce; ++reaped) {
    int status = 0;
    const pid_t child = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
    if (child <= 0) return;
    if (on_child_end_ && !WIFSTOPPED(status)) on_child_end_(child, status);
    if (child != command_ || leftovers_) continue;
    if (WIFSTOPPED(status)) {
      // A supervisor that is itself stopped reads nothing, and init must never wait for it.
      pollfd room{supervisor_.control.fd(), POLLOUT, 0};
      if (poll(&room, 1, 0) > 0) send_message(supervisor_.control, InitMessage::Kind::Stopped);
    } else {
      command_ended(WIFEXITED(status) ? Outcome{Outcome::Kind::Exited, WEXITSTATUS(status)}
                                      : Outcome{Outcome::Kind::Killed, WTERMSIG(status)});
    }
  }
  kill(getpid(), SIGCHLD);
}

void Reaper::serve_request() const {
  InitMessage request = receive_message(supervisor_.setup);
  if (request.kind == InitMessage::Kind::Grant) return serve_grant_(std::move(request));
  if (request.kind == InitMessage::Kind::Use)
    return send_use(supervisor_.setup, limiter_.current_use());
  if (request.kind == InitMessage::Kind::Terminal) return serve_terminal();
  send_message(supervisor_.setup, InitMessage::Kind::Socket, open_inside_socket(request.number()));
}

// The command may have taken every terminal, and that must not end the run.
void Reaper::serve_terminal() const {
  try {
    const Pty pty = open_pty(open_no_links(AT_FDCWD, "/dev/pts", O_PATH | O_DIRECTORY));
    send_message(supervisor_.setup, InitMessage::Kind::Terminal, 0,
                 std::array{pty.master.get(), pty.command_side.get()});
  } catch (const SystemError& failure) {
    send_message(supervisor_.setup, InitMessage::Kind::Terminal, failure.code());
  }
}

}  // namespace corral::sandbox
