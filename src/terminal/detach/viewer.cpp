#include "terminal/detach/viewer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/bytes.h"
#include "base/letters.h"
#include "base/report.h"
#include "base/shortage.h"
#include "terminal/clipboard_gate.h"
#include "terminal/detach/backlog.h"
#include "terminal/detach/messages.h"
#include "terminal/replies.h"
#include "terminal/signals.h"
#include "terminal/user_terminal.h"

namespace corral::terminal {
namespace {

// Ctrl-\ as it is, under kitty's keyboard protocol, and under xterm's modifyOtherKeys.
constexpr auto kLeaveKeys = std::to_array<std::string_view>(
    {"\034", "\033[92;5u", "\033[92;5:1u", "\033[92;133u", "\033[27;5;92~"});
constexpr std::string_view kEndOfInput = "\004";
constexpr std::chrono::milliseconds kPromptPause{300};

// A terminal's output on one of corral's streams, which may be a file or a pipe.
class Display {
 public:
  explicit Display(int stream) : stream_(stream), is_terminal_(isatty(stream) != 0) {}

  void show(std::string_view output, bool with_queries) {
    filter_.allow_queries(with_queries && is_terminal_);
    std::string text = filter_.feed(output);
    if (!text.empty()) is_mid_line_ = !text.ends_with('\n');
    // The run's own terminal has let this one through. It is not repeated with the backlog.
    const std::string copy = filter_.take_copy();
    if (with_queries && is_terminal_ && is_word_with(copy, "+/=")) text += copy_sequence(copy);
    if (!write_all(stream_, is_terminal_ ? text : with_plain_line_ends(text))) {
      throw_errno("write the run's output");
    }
  }

  void put_back() const {
    const std::string undo = filter_.screen().undo();
    if (is_terminal_) write_all(stream_, undo + (is_mid_line_ ? "\r\n" : ""));
  }

  void discard_replies(TerminalReplies& replies, int terminal) {
    if (filter_.queries() > 0 && write_all(stream_, TerminalReplies::last_query(filter_))) {
      replies.discard(terminal, filter_);
    }
  }

  [[nodiscard]] bool is_terminal() const { return is_terminal_; }
  [[nodiscard]] bool is_mid_line() const { return is_mid_line_; }

 private:
  std::string with_plain_line_ends(std::string_view text) {
    std::string plain;
    for (const char letter : text) {
      if (std::exchange(owes_return_, letter == '\r') && letter != '\n') plain += '\r';
      if (letter != '\r') plain += letter;
    }
    return plain;
  }

  int stream_;
  bool is_terminal_;
  bool is_mid_line_ = false;
  bool owes_return_ = false;
  OutputFilter filter_;
};

class Viewer {
 public:
  Viewer(const Channel& console, int stream)
      : console_(console),
        display_(stream),
        signals_(loop_, [this](int number) { on_signal(number); }) {
    set_nonblocking(console.fd(), true);
  }

  Viewer(const Viewer&) = delete;
  Viewer& operator=(const Viewer&) = delete;

  ~Viewer() {
    display_.put_back();
    if (!terminal_) return;
    if (terminal_->in_foreground()) display_.discard_replies(replies_, terminal_->fd());
    terminal_->restore();
  }

  Parting view() {
    take_keyboard();
    return run();
  }

  // What the user types ahead is the shell's, so it takes keys only once something asks for them.
  Parting watch() {
    is_launching_ = true;
    return run();
  }

 private:
  Parting run() {
    const auto listening = loop_.on_readable(console_.fd(), [this] { hear(); });
    loop_.run();
    return parting_;
  }

  void part(Parting parting) {
    parting_ = std::move(parting);
    loop_.stop();
  }

  void hear() {
    Channel::Message message;
    const Channel::Status status = console_.receive(message);
    if (status == Channel::Status::WouldBlock) return;
    if (status != Channel::Status::Done) return part({Parting::Kind::Lost, kExitRefused});
    const std::string_view body = body_of(message);
    switch (tag_of(message)) {
      case ConsoleTag::Started:
        return part({Parting::Kind::Started, 0, std::string(body)});
      case ConsoleTag::Replaced:
        return part({Parting::Kind::Replaced});
      case ConsoleTag::Ended:
        return part({Parting::Kind::Ended, ByteReader(body).number<std::uint8_t>()});
      default:
        display_.show(body, tag_of(message) == ConsoleTag::Output && terminal_);
    }
    if (is_launching_ && !terminal_) prompt_ = loop_.after(kPromptPause, [this] { on_pause(); });
  }

  void on_pause() {
    if (!display_.is_mid_line()) return;
    if (isatty(STDIN_FILENO) != 0) return take_keyboard();
    send_tagged(console_, ConsoleTag::Keys, kEndOfInput);
  }

  // In a pipeline the terminal keeps its modes, so that Ctrl-C ends corral and not the run.
  void take_keyboard() {
    if (isatty(STDIN_FILENO) == 0) return await_keys();
    if (!display_.is_terminal()) return;
    terminal_.emplace(STDIN_FILENO, false);
    terminal_->make_raw();
    send_size();
    await_keys();
  }

  void send_size() const {
    if (!terminal_) return;
    send_tagged(console_, ConsoleTag::Size, body_for(terminal_->describe().size));
  }

  [[nodiscard]] int keyboard() const { return terminal_ ? terminal_->fd() : STDIN_FILENO; }

  void await_keys() {
    typing_ = loop_.on_readable(keyboard(), [this] { read_keys(); });
  }

  void read_keys() {
    std::array<char, 4096> buffer{};
    const ssize_t count = read(keyboard(), buffer.data(), buffer.size());
    if (count < 0 && may_try_again()) return;
    if (count <= 0) return terminal_ ? part({Parting::Kind::Left}) : typing_.cancel();
    const std::string_view keys(buffer.data(), count);
    replies_.note(keys);
    std::size_t end = std::string_view::npos;
    for (const std::string_view key : kLeaveKeys) {
      if (terminal_ && !is_launching_) end = std::min(end, keys.find(key));
    }
    send_keys(std::string(keys.substr(0, end)));
    if (end != std::string_view::npos) part({Parting::Kind::Left});
  }

  void send_keys(const std::string& keys) {
    if (send_tagged(console_, ConsoleTag::Keys, keys) != Channel::Status::WouldBlock) {
      return await_keys();
    }
    typing_ = loop_.on_writable(console_.fd(), [this, keys] { send_keys(keys); });
  }

  void on_signal(int number) {
    if (number == SIGWINCH) return send_size();
    if (number == SIGCONT) return;
    // A launch that the user gives up on must not go on unseen.
    if (is_launching_) send_tagged(console_, ConsoleTag::Keys, "\003");
    part({Parting::Kind::Left, kExitSignalBase + number});
  }

  const Channel& console_;
  EventLoop loop_;
  Display display_;
  Signals signals_;
  std::optional<UserTerminal> terminal_;
  TerminalReplies replies_;
  EventLoop::Wait typing_;
  EventLoop::Wait prompt_;
  bool is_launching_ = false;
  Parting parting_;
};

}  // namespace

Parting watch_launch(const Channel& console) {
  return Viewer(console, STDERR_FILENO).watch();
}

Parting view_console(const Channel& console) {
  return Viewer(console, STDOUT_FILENO).view();
}

bool show_saved_output(const record::StoredRun& run) {
  const Fd file(open(run.output_path().c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  if (!file) return false;
  flock(file.get(), LOCK_SH);  // the console may still be writing it
  const std::optional<std::string> output = read_all(file.get(), 4 * Backlog::kKeptBytes);
  if (!output) throw_errno("read", run.output_path());
  Display display(STDOUT_FILENO);
  display.show(*output, false);
  display.put_back();
  return true;
}

}  // namespace corral::terminal
