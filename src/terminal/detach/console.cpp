#include "terminal/detach/console.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "base/children.h"
#include "base/event_loop.h"
#include "base/report.h"
#include "base/shortage.h"
#include "record/store.h"
#include "terminal/detach/backlog.h"
#include "terminal/detach/messages.h"
#include "terminal/replies.h"

namespace corral::terminal {
namespace {

constexpr timeval kViewerPatience{10, 0};  // one that takes no output for so long is dropped
constexpr std::size_t kMaxWaitingKeys = 65536;
constexpr std::chrono::milliseconds kRedrawDelay{100};

class Console {
 public:
  explicit Console(ConsoleSetup setup) : setup_(std::move(setup)) {
    set_nonblocking(master(), true);
    admit(std::move(setup_.launcher));
  }

  void serve() {
    const auto output = loop_.on_readable(master(), [this] { read_output(); });
    const auto listening = loop_.on_readable(setup_.supervisor.fd(), [this] { hear_supervisor(); });
    loop_.run();
    drain();
    const int code = shell_status(wait_for_child(setup_.supervisor_pid));
    save_afresh();  // a disk that was full may have room again
    saved_.reset();
    tell(ConsoleTag::Ended, std::string(1, static_cast<char>(code)));
  }

 private:
  [[nodiscard]] int master() const { return setup_.master.get(); }

  bool read_output() {
    std::array<char, kConsoleChunk> buffer{};
    const ssize_t count = read(master(), buffer.data(), buffer.size());
    if (count <= 0) return false;
    const std::string_view output(buffer.data(), count);
    keep(output);
    tell(ConsoleTag::Output, output);
    if (!viewer_has_terminal_ && keys_.size() < kMaxWaitingKeys) type(answers_to(output));
    return true;
  }

  // The file keeps up, so that a logout or a kill of this process loses nothing.
  void keep(std::string_view output) {
    if (backlog_.add(output)) return save_afresh();
    if (saved_) write_all(saved_.get(), output);
  }

  void save_afresh() const {
    if (!saved_ || lseek(saved_.get(), 0, SEEK_SET) < 0) return;
    write_all(saved_.get(), backlog_.replay());
    [[maybe_unused]] const int result = ftruncate(saved_.get(), lseek(saved_.get(), 0, SEEK_CUR));
  }

  void drain() {
    while (read_output()) {
    }
  }

  void hear_supervisor() {
    Channel::Message message;
    if (setup_.supervisor.receive(message) != Channel::Status::Done) return loop_.stop();
    if (tag_of(message) == ConsoleTag::Started) return on_started(body_of(message));
    if (!message.fds.empty()) admit(Channel(std::move(message.fds.front())));
  }

  // The supervisor waits meanwhile, so the launcher gets all that corral said and none of the
  // command's output. The file stays locked until it is written.
  void on_started(std::string_view body) {
    const record::StoredRun run = run_in(body);
    saved_.reset(open(run.output_path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (saved_) flock(saved_.get(), LOCK_EX);
    save_afresh();
    drain();
    tell(ConsoleTag::Started, run.id());
    dismiss();
    send_tagged(setup_.supervisor, ConsoleTag::Started);
  }

  void admit(Channel viewer) {
    tell(ConsoleTag::Replaced);
    dismiss();
    setsockopt(viewer.fd(), SOL_SOCKET, SO_SNDTIMEO, &kViewerPatience, sizeof kViewerPatience);
    viewer_ = std::move(viewer);
    listen_to_viewer();
    const std::string replay = backlog_.replay();
    for (std::size_t at = 0; at < replay.size(); at += kConsoleChunk) {
      tell(ConsoleTag::Replay, std::string_view(replay).substr(at, kConsoleChunk));
    }
  }

  void dismiss() {
    listening_.cancel();
    viewer_.reset();
    viewer_has_terminal_ = false;
  }

  void tell(ConsoleTag tag, std::string_view body = {}) {
    if (viewer_ && send_tagged(*viewer_, tag, body) != Channel::Status::Done) dismiss();
  }

  void listen_to_viewer() {
    if (viewer_) listening_ = loop_.on_readable(viewer_->fd(), [this] { hear_viewer(); });
  }

  void hear_viewer() {
    Channel::Message message;
    if (!viewer_ || viewer_->receive(message) != Channel::Status::Done) return dismiss();
    if (tag_of(message) == ConsoleTag::Size) return resize(body_of(message));
    type(body_of(message));
    if (keys_.size() >= kMaxWaitingKeys) listening_.cancel();
  }

  void type(std::string_view keys) {
    if (keys.empty()) return;
    keys_ += keys;
    typing_ = loop_.on_writable(master(), [this] {
      const ssize_t count = write(master(), keys_.data(), keys_.size());
      if (count >= 0 || !may_try_again()) keys_.erase(0, count >= 0 ? count : keys_.size());
      if (!keys_.empty()) return;
      typing_.cancel();
      listen_to_viewer();
    });
  }

  // A replay that lacks its start cannot rebuild the screen. A change of size makes programs draw
  // it.
  void resize(std::string_view body) {
    const winsize size = size_in(body);
    const bool redraws = !std::exchange(viewer_has_terminal_, true) && !backlog_.is_whole();
    if (size.ws_row < 2 || size.ws_col < 2) return;
    const winsize narrower{size.ws_row, static_cast<std::uint16_t>(size.ws_col - 1)};
    ioctl(master(), TIOCSWINSZ, redraws ? &narrower : &size);
    redraw_ = loop_.after(kRedrawDelay, [this, size] { ioctl(master(), TIOCSWINSZ, &size); });
  }

  ConsoleSetup setup_;
  EventLoop loop_;
  Backlog backlog_;
  Fd saved_;
  std::optional<Channel> viewer_;
  bool viewer_has_terminal_ = false;
  std::string keys_;
  EventLoop::Wait listening_;
  EventLoop::Wait typing_;
  EventLoop::Wait redraw_;
};

}  // namespace

void serve_console(ConsoleSetup setup) {
  Console(std::move(setup)).serve();
}

}  // namespace corral::terminal
