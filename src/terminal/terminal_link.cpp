#include "terminal/terminal_link.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/poll_devices.h"
#include "base/shortage.h"
#include "terminal/descriptors.h"

namespace corral::terminal {
namespace {

using namespace std::chrono_literals;

// Nothing announces that the command has changed its modes, or that a running job was brought to
// the foreground. Both are looked for often after activity, and then less often.
constexpr auto kShortestInterval = 1ms;
constexpr auto kLongestInterval = 100ms;
constexpr int kRestPerSearch = 20;     // so that searching /proc takes little of a core
constexpr auto kStopInterval = 500ms;  // an editor that is starting up can miss a signal
constexpr auto kLongestHandover = 2s;
constexpr auto kRedrawPause = 300ms;

constexpr std::size_t kTerminalChunk = 4096;
constexpr std::size_t kMostLeftInPty = 64;  // chunks; a pty holds about 17

bool is_ready(int fd, short events, std::chrono::milliseconds patience) {
  pollfd wait{fd, events, 0};
  return poll_devices({&wait, 1}, static_cast<int>(patience.count())) > 0;
}

bool adds_returns(const termios& modes) {
  return (modes.c_oflag & OPOST) != 0 && (modes.c_oflag & ONLCR) != 0;
}

bool reads_lines(const termios& modes) {
  return (modes.c_lflag & ICANON) != 0;
}

std::string without_added_returns(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; (at = text.find("\r\n")) != std::string_view::npos;) {
    result += text.substr(0, at);
    text.remove_prefix(at + 1);
  }
  return result.append(text);
}

}  // namespace

TerminalLink::TerminalLink(UserTerminal& user, Fd master, const termios& modes, bool is_input,
                           Recording* recording, std::shared_ptr<Desktop> desktop)
    : user_(user),
      master_(std::move(master)),
      peer_(open_pty_peer(master_.get())),
      first_modes_(modes),
      is_input_(is_input),
      recording_(recording),
      foreground_(user.in_foreground()),
      interactive_(!reads_lines(modes) && is_input),
      interval_(kShortestInterval),
      clipboard_(std::move(desktop)) {
  set_nonblocking(master_.get(), true);
}

void TerminalLink::turn(int wake) {
  const bool active = master_ && !suspended_;
  if (active) follow_command();
  follow_question();
  const auto events = [](bool in, bool out) {
    return static_cast<short>((in ? POLLIN : 0) | (out ? POLLOUT : 0));
  };
  const short pty_events =
      events(output_.empty() && !holding_output_ && !question_, !keys_.empty());
  std::array<pollfd, 3> waits{{
      {wake, POLLIN, 0},
      {active ? user_.fd() : -1, events(wants_keys() && !keys_left_, !output_.empty()), 0},
      {active && pty_events != 0 ? master_.get() : -1, pty_events, 0},
  }};
  const bool watches_clock = (active && !user_.is_raw()) || question_ || true_size_due_;
  const int timeout = watches_clock ? static_cast<int>(interval_.count()) : -1;
  const int ready = poll_devices(waits, timeout);
  interval_ = ready > 0 ? kShortestInterval : std::min(2 * interval_, kLongestInterval);
  if (!active || waits[0].revents != 0) return;
  if ((waits[1].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) {
    hang_up();
    return;
  }
  follow_command();
  if ((waits[2].revents & ~POLLOUT) != 0 && !read_output() && (waits[2].revents & POLLHUP) != 0) {
    is_ready(wake, POLLIN, kLongestInterval);  // nobody has the pty open just now
  }
  write_output();
  if ((waits[1].revents & POLLIN) != 0 || keys_left_) offer_keys();
  write_keys();
}

void TerminalLink::ask(UserQuestion question) {
  if (!master_ || suspended_ || !foreground_ || question_) return question.answer(false);
  if (!user_.is_raw()) take_terminal();
  question_.emplace(std::move(question));
  output_ += filter_.screen().undo() + question_->draw();
}

void TerminalLink::follow_question() {
  if (true_size_due_ && Clock::now() >= *true_size_due_) {
    true_size_due_.reset();
    copy_size();
  }
  if (const std::optional<bool> verdict = question_ ? question_->verdict() : std::nullopt) {
    close_question(*verdict);
  }
}

void TerminalLink::close_question(bool yes) {
  if (!question_) return;
  question_->answer(yes);
  question_.reset();
  output_ += Confirmation::erase() + filter_.screen().redo();
  // The question took the place of a full screen. A change of size has the command draw it again.
  winsize size{};
  if (!filter_.screen().is_on_alternate_screen() || ioctl(master_.get(), TIOCGWINSZ, &size) < 0)
    return;
  size.ws_col = std::max<unsigned short>(size.ws_col, 2);
  --size.ws_col;
  ioctl(master_.get(), TIOCSWINSZ, &size);
  true_size_due_ = Clock::now() + kRedrawPause;
}

void TerminalLink::copy_size() {
  winsize size{};
  if (ioctl(user_.fd(), TIOCGWINSZ, &size) < 0) return;
  ioctl(master_.get(), TIOCSWINSZ, &size);
  if (recording_ != nullptr) recording_->note_size(size.ws_col, size.ws_row);
}

void TerminalLink::suspend() {
  holding_output_ = holding_output_ && command_changed_modes();
  const bool stop_job = typed_suspend_ && user_.is_raw();
  give_terminal_back(Clock::now() + kLongestHandover);
  suspended_ = owes_redo_ = true;
  // The raw terminal did not signal the rest of the job, and the shell waits for all of it.
  if (stop_job) kill(0, SIGTSTP);
}

void TerminalLink::resume() {
  suspended_ = typed_suspend_ = false;
  user_.notice_changes();  // after a SIGSTOP, the shell has set its own
  copy_size();
}

void TerminalLink::finish() {
  holding_output_ = false;
  give_terminal_back(Clock::time_point::max());
}

termios TerminalLink::pty_modes() const {
  termios modes = first_modes_;
  tcgetattr(master_.get(), &modes);
  return modes;
}

bool TerminalLink::command_changed_modes() const {
  return !have_same_modes(pty_modes(), first_modes_);
}

bool TerminalLink::command_is_reading() const {
  return peer_ && has_waiting_reader(peer_.get());
}

void TerminalLink::follow_command() {
  const bool was_foreground = std::exchange(foreground_, user_.in_foreground());
  if (foreground_) {
    holding_output_ = false;
    if (!was_foreground) copy_size();
    if (!user_.is_raw() && (interactive_ || command_changed_modes())) take_terminal();
    if (std::exchange(owes_redo_, false)) {
      output_ += filter_.screen().redo();
      screen_undone_ = false;
    }
    return;
  }
  user_.restore();
  // A background job that wants the terminal is stopped, as the kernel would do.
  holding_output_ = command_changed_modes();
  if (Clock::now() >= next_stop_ && (holding_output_ || command_is_reading())) {
    next_stop_ = Clock::now() + kStopInterval;
    kill(getpid(), SIGTSTP);
  }
}

void TerminalLink::take_terminal() {
  read_lines();  // switching modes would turn a typed end-of-file into a zero byte
  user_.make_raw();
  interactive_ = true;
  keys_left_.reset();
}

void TerminalLink::give_terminal_back(Clock::time_point deadline) {
  close_question(false);
  foreground_ = user_.in_foreground();
  flush_output(deadline);
  for (std::size_t count = 0; count < kMostLeftInPty && read_output(); ++count) {
    flush_output(deadline);
  }
  if (!std::exchange(screen_undone_, true)) output_ += filter_.screen().undo();
  const bool expect_replies =
      foreground_ && user_.is_raw() && filter_.queries() != settled_queries_;
  if (expect_replies) output_ += TerminalReplies::last_query(filter_);
  flush_output(deadline);
  if (expect_replies) discard_replies();
  user_.restore();
}

// Closing the master hangs up the pty in turn.
void TerminalLink::hang_up() {
  master_.reset();
  peer_.reset();
  output_.clear();
  keys_.clear();
}

bool TerminalLink::wants_keys() const {
  return foreground_ && (keys_.empty() || question_);
}

// Lines that the command does not ask for stay in the terminal, for the shell or a pager.
void TerminalLink::offer_keys() {
  if (!wants_keys() || !is_ready(user_.fd(), POLLIN, 0ms)) {
    keys_left_.reset();
    return;
  }
  int count = 0;
  ioctl(user_.fd(), FIONREAD, &count);
  // A command that only glances at its input is never seen waiting. An empty line reaches it.
  const bool empty_line =
      is_input_ && reads_lines(user_.modes()) && count == keys_left_.value_or(0) + 1;
  if (empty_line) {
    read_lines();
  } else if (user_.is_raw() || !peer_ || command_awaits_line()) {
    read_keys();
  } else {
    keys_left_ = count;
  }
}

bool TerminalLink::command_awaits_line() {
  if (is_ready(peer_.get(), POLLIN, 0ms)) return false;  // it has not taken the last one yet
  if (command_is_reading()) return true;
  const auto start = Clock::now();
  if (keys_left_ && start < next_search_) return false;
  if (has_waiting_poller(master_.get(), peer_.get())) return true;
  next_search_ = Clock::now() + kRestPerSearch * (Clock::now() - start);
  return false;
}

void TerminalLink::read_lines() {
  while (reads_lines(user_.modes()) && keys_.size() < kTerminalChunk &&
         is_ready(user_.fd(), POLLIN, 0ms) && read_keys()) {
  }
}

bool TerminalLink::read_keys() {
  std::array<char, kTerminalChunk> buffer{};
  const termios modes = user_.modes();
  const ssize_t count = read(user_.fd(), buffer.data(), buffer.size());
  keys_left_.reset();
  if (count < 0) return false;
  const std::string_view keys(buffer.data(), count);
  if (question_) {
    replies_.note(keys);
    output_ += question_->take_keys(keys);
    return count > 0;
  }
  keys_ += clipboard_.pass_keys(keys, user_.is_raw() && filter_.screen().takes_bracketed_pastes());
  note_keys(keys);
  if (!reads_lines(modes)) return count > 0;
  if (!keys.ends_with('\n')) keys_ += static_cast<char>(modes.c_cc[VEOF]);
  if (const termios pty = pty_modes(); (modes.c_lflag & pty.c_lflag & ECHO) != 0) {
    for (const char key : keys) {
      if (key == '\n' && adds_returns(pty)) echo_ += '\r';
      echo_ += key;
    }
  }
  return true;
}

void TerminalLink::note_keys(std::string_view keys) {
  if (keys.find(static_cast<char>(first_modes_.c_cc[VSUSP])) != std::string_view::npos) {
    typed_suspend_ = true;
  }
  replies_.note(keys);
}

void TerminalLink::write_keys() {
  if (keys_.empty()) return;
  const ssize_t count = write(master_.get(), keys_.data(), keys_.size());
  if (count >= 0 || !may_try_again()) keys_.erase(0, count >= 0 ? count : keys_.size());
}

void TerminalLink::discard_replies() {
  replies_.discard(user_.fd(), filter_);
  // Modes that send events come back on with the screen.
  if (filter_.screen().redo().empty()) settled_queries_ = filter_.queries();
}

bool TerminalLink::read_output() {
  if (!output_.empty() || holding_output_ || question_) return false;
  std::array<char, kTerminalChunk> buffer{};
  const ssize_t count = read(master_.get(), buffer.data(), buffer.size());
  if (count <= 0) return false;
  std::string_view bytes(buffer.data(), count);
  if (recording_ != nullptr) recording_->add(Recording::Source::Terminal, bytes);
  const std::size_t echoed = std::ranges::mismatch(bytes, echo_).in1 - bytes.begin();
  const bool is_echo = echoed == std::min(bytes.size(), echo_.size());
  echo_.erase(0, is_echo ? echoed : echo_.size());
  if (is_echo) bytes.remove_prefix(echoed);

  const std::uint64_t queries = filter_.queries();
  filter_.allow_queries(foreground_);
  output_ = filter_.feed(bytes);
  if (const std::string copy = filter_.take_copy(); !copy.empty())
    output_ += clipboard_.pass_copy(copy);
  screen_undone_ = false;
  if (filter_.queries() != queries && !user_.is_raw()) take_terminal();
  if (adds_returns(user_.modes())) output_ = without_added_returns(output_);
  return true;
}

void TerminalLink::write_output() {
  if (output_.empty()) return;
  const ssize_t count = write(user_.fd(), output_.data(), output_.size());
  if (count >= 0 || !may_try_again()) output_.erase(0, count >= 0 ? count : output_.size());
}

void TerminalLink::flush_output(Clock::time_point deadline) {
  for (write_output(); !output_.empty() && Clock::now() < deadline; write_output()) {
    is_ready(user_.fd(), POLLOUT, kLongestInterval);
  }
}

}  // namespace corral::terminal
