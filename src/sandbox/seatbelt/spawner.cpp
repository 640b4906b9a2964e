// The spawner keeps a run's sessions. It has the supervisor's memory, which the profile would let
// the sandbox read. So it stays outside, and each session enters the profile by itself.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/children.h"
#include "base/error.h"
#include "base/event_loop.h"
#include "sandbox/exec/session.h"
#include "sandbox/exec/sessions.h"
#include "sandbox/seatbelt/keeper.h"

namespace corral::sandbox {
namespace {

// The handler writes to the standard output, which is this pipe from then on.
Fd hear_of_ended_sessions() {
  Pipe ends = make_pipe();
  set_nonblocking(ends.writer.get(), true);
  check(dup2(ends.writer.get(), STDOUT_FILENO), "hear of ended sessions");
  struct sigaction wake {};
  wake.sa_handler = [](int) {
    const int saved = errno;
    [[maybe_unused]] const ssize_t count = write(STDOUT_FILENO, "x", 1);
    errno = saved;
  };
  wake.sa_flags = SA_RESTART;
  check(sigaction(SIGCHLD, &wake, nullptr), "handle a signal");
  sigset_t blocked;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGCHLD);
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
  return std::move(ends.reader);
}

// A session that works on files executes nothing, so others could be shown corral's variables.
void erase_own_variables() {
  for (char** variable = environ; *variable != nullptr; ++variable)
    std::memset(*variable, 0, std::strlen(*variable));
}

void fork_session(const KeeperSetup& setup, const Channel::Message& request, const Fd& birth) {
  if (check(fork(), "start a session") != 0) return;
  Channel::Message own{request.bytes};
  for (const Fd& fd : request.fds) own.fds.emplace_back(fd.get());
  become_exec_session(setup.spec.command, std::move(own), birth, [&](int kept) {
    close_except({kept});
    confine_exec_session(setup);
    erase_own_variables();
  });
}

int serve_sessions(const KeeperSetup& setup, Fd links) {
  close_except({links.get()});
  check(setsid(), "start a session");
  check(chdir(setup.spec.command.start_folder.c_str()), "enter", setup.spec.command.start_folder);
  const Fd ends = hear_of_ended_sessions();
  EventLoop loop;
  ExecSessions sessions(
      loop, Channel(std::move(links)),
      [&](const Channel::Message& request, const Fd& birth, bool /*is_retry*/) {
        fork_session(setup, request, birth);
      },
      [&] { loop.stop(); });
  const auto reaping = loop.on_readable(ends.get(), [&] {
    std::array<char, 64> marks{};
    if (read(ends.get(), marks.data(), marks.size()) < 0) return;
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;)
      sessions.note_end(child, status);
  });
  loop.run();
  return 0;
}

}  // namespace

pid_t start_spawner(const KeeperSetup& setup, Fd links) {
  const pid_t spawner = check(fork(), "start the spawner");
  if (spawner == 0) exit_with([&] { return serve_sessions(setup, std::move(links)); });
  return spawner;
}

}  // namespace corral::sandbox
