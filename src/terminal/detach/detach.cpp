#include "terminal/detach/detach.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/children.h"
#include "base/files.h"
#include "base/report.h"
#include "base/secret_text.h"
#include "terminal/detach/console.h"
#include "terminal/detach/messages.h"
#include "terminal/detach/viewer.h"

namespace corral::terminal {
namespace {

using DetachedRun = std::function<int(const Channel& console)>;

void point_at_null(std::initializer_list<int> streams) {
  const Fd null(check(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));
  for (const int stream : streams) check(dup2(null.get(), stream), "let go of a standard stream");
}

// Whoever started corral may be waiting for a pipe to close, or may have had signals ignored.
void leave_the_caller(int kept) {
  check(setsid(), "start a session");
  for (const FolderEntry& entry : entries_of(AT_FDCWD, "/dev/fd")) {
    const auto fd = static_cast<int>(std::strtol(entry.name.c_str(), nullptr, 10));
    if (fd > STDERR_FILENO && fd != kept) close(fd);
  }
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCHLD}) std::signal(number, SIG_DFL);
}

struct ConsolePty {
  Fd master;
  Fd line;
};

// As large as the user's terminal, so that a replay on that one looks the same.
ConsolePty open_console_pty() {
  ConsolePty pty{Fd(check(posix_openpt(O_RDWR | O_NOCTTY), "open a terminal"))};
  check(grantpt(pty.master.get()), "take the terminal");
  check(unlockpt(pty.master.get()), "unlock the terminal");
  const char* name = ptsname(pty.master.get());
  if (name == nullptr) throw_errno("name the terminal");
  pty.line.reset(check(open(name, O_RDWR | O_NOCTTY | O_CLOEXEC), "open", name));
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row == 0) size = {24, 80};
  check(ioctl(pty.line.get(), TIOCSWINSZ, &size), "set the terminal's size");
  termios modes{};
  check(tcgetattr(pty.line.get(), &modes), "read the terminal's modes");
  modes.c_iflag |= IUTF8;
  check(tcsetattr(pty.line.get(), TCSANOW, &modes), "set the terminal's modes");
  return pty;
}

int become_supervisor(ConsolePty pty, const Channel& console, const DetachedRun& run) {
  check(setsid(), "start a session");
  check(ioctl(pty.line.get(), TIOCSCTTY, 0), "take control of the terminal");
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    check(dup2(pty.line.get(), stream), "set up the standard streams");
  }
  pty = {};
  return run(console);
}

// It keeps the line open too, or the master would read as hung up now and then.
int become_console(Channel launcher, const DetachedRun& run) {
  leave_the_caller(launcher.fd());
  ConsolePty pty = open_console_pty();
  std::pair<Channel, Channel> link = Channel::make_pair();
  const pid_t supervisor = check(fork(), "start the supervisor");
  if (supervisor == 0) {
    launcher = {};
    link.first = {};
    exit_with([&] { return become_supervisor(std::move(pty), link.second, run); });
  }
  link.second = {};
  erase_environment();
  erase_secret_texts();
  point_at_null({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  serve_console({std::move(pty.master), supervisor, std::move(link.first), std::move(launcher)});
  return 0;
}

bool has_unread_input() {
  int count = 0;
  return isatty(STDIN_FILENO) == 0 && ioctl(STDIN_FILENO, FIONREAD, &count) == 0 && count > 0;
}

}  // namespace

int detach(const DetachedRun& run, bool quiet) {
  std::pair<Channel, Channel> link = Channel::make_pair();
  if (check(fork(), "start the console") == 0) {
    link.first = {};
    exit_with([&] { return become_console(std::move(link.second), run); });
  }
  link.second = {};
  const Parting parting = watch_launch(link.first);
  if (parting.kind == Parting::Kind::Lost) throw Error("the run could not be detached");
  if (parting.kind != Parting::Kind::Started) return parting.status;
  if (!quiet) {
    report(
        Error("run " + parting.id + " is detached", {{"to see it", "corral attach " + parting.id},
                                                     {"to end it", "corral stop " + parting.id}}));
  }
  if (has_unread_input()) {
    report(Error("a detached run does not get corral's standard input",
                 {{"to type it there", "COMMAND | corral attach " + parting.id}}));
  }
  if (!write_all(STDOUT_FILENO, parting.id + "\n")) throw_errno("write to standard output");
  return 0;
}

void announce_start(const Channel& console, const record::StoredRun& run) {
  Channel::Message answer;
  send_tagged(console, ConsoleTag::Started, body_for(run));
  if (console.receive(answer) != Channel::Status::Done) throw Error("the run's console has gone");
  set_nonblocking(console.fd(), true);
  // The relay has a descriptor of its own. corral must ask nothing when nobody may be there.
  point_at_null({STDIN_FILENO});
}

}  // namespace corral::terminal
