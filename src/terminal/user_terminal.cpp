#include "terminal/user_terminal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/path.h"

namespace corral::terminal {
namespace {

// Opened afresh, because O_NONBLOCK on the inherited descriptor would affect the user's shell.
Fd reopen_terminal(int stream, bool controlling) {
  std::array<char, PATH_MAX> path{"/dev/tty"};
  const bool named = controlling || (ttyname_r(stream, path.data(), path.size()) == 0 &&
                                     name_of(path.data()) != "ptmx");
  Fd fd(named ? open(path.data(), O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1);
  return fd ? std::move(fd) : duplicate(stream);
}

}  // namespace

bool is_controlling_terminal(int fd) {
  return tcgetsid(fd) == getsid(0) && tcgetpgrp(fd) >= 0;
}

bool have_same_modes(const termios& one, const termios& other) {
  return one.c_iflag == other.c_iflag && one.c_oflag == other.c_oflag &&
         one.c_lflag == other.c_lflag && std::ranges::equal(one.c_cc, other.c_cc);
}

UserTerminal::UserTerminal(int stream, bool in_pipeline)
    : controlling_(is_controlling_terminal(stream)), in_pipeline_(in_pipeline) {
  fd_ = reopen_terminal(stream, controlling_);
}

bool UserTerminal::in_foreground() const {
  return !controlling_ || tcgetpgrp(fd()) == getpgrp();
}

termios UserTerminal::modes() const {
  termios modes{};
  tcgetattr(fd(), &modes);
  return modes;
}

sandbox::CommandStreams::Terminal UserTerminal::describe() const {
  sandbox::CommandStreams::Terminal terminal{.modes = modes()};
  ioctl(fd(), TIOCGWINSZ, &terminal.size);
  // These would be the modes of the shell's line editor or of a pager, not meant for the command.
  if ((terminal.modes.c_lflag & ICANON) == 0 && (in_pipeline_ || !in_foreground())) {
    terminal.modes.c_iflag |= ICRNL;
    terminal.modes.c_oflag |= OPOST | ONLCR;
    terminal.modes.c_lflag |= ICANON | ISIG | IEXTEN | ECHO | ECHOE | ECHOK;
  }
  return terminal;
}

void UserTerminal::make_raw() {
  const std::lock_guard lock(mutex_);
  const termios before = modes();
  termios raw = before;
  cfmakeraw(&raw);
  raw.c_cflag = before.c_cflag;
  if (in_pipeline_) raw.c_oflag = before.c_oflag;
  if (tcsetattr(fd(), TCSANOW, &raw) == 0) change_ = {before, modes()};
}

void UserTerminal::restore() {
  const std::lock_guard lock(mutex_);
  // If another program has set modes since, they are its to restore.
  if (change_ && in_foreground() && have_same_modes(modes(), change_->after)) {
    tcsetattr(fd(), TCSANOW, &change_->before);
  }
  change_.reset();
}

void UserTerminal::notice_changes() {
  const std::lock_guard lock(mutex_);
  if (change_ && !have_same_modes(modes(), change_->after)) change_.reset();
}

bool UserTerminal::is_raw() const {
  const std::lock_guard lock(mutex_);
  return change_.has_value();
}

}  // namespace corral::terminal
