#include "terminal/streams.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <exception>
#include <list>

#include "base/error.h"
#include "base/open_files.h"
#include "base/report.h"
#include "terminal/descriptors.h"
#include "terminal/pipe_relay.h"
#include "terminal/recording.h"
#include "terminal/terminal_relay.h"

namespace corral::terminal {
namespace {

constexpr std::array kStandardStreams{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};

bool is_same_terminal(int one, int other) {
  return isatty(one) != 0 &&
         (is_same_inode(one, other) || (tcgetsid(one) >= 0 && tcgetsid(one) == tcgetsid(other)));
}

// The stream whose terminal the pty stands for: the controlling one, if there are several.
std::optional<int> find_terminal() {
  std::optional<int> found;
  for (const int stream : kStandardStreams) {
    if (isatty(stream) != 0 && (!found || tcgetsid(stream) >= 0 || tcgetsid(*found) < 0)) {
      found = stream;
    }
  }
  return found;
}

// Any other socket could be pointed at a new address, in the host's network or among its files.
bool is_fixed_connection(int fd) {
  sockaddr_storage peer{};
  socklen_t peer_size = sizeof peer;
  int type = 0;
  socklen_t type_size = sizeof type;
  return getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &peer_size) == 0 &&
         peer.ss_family == AF_UNIX && getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &type_size) == 0 &&
         (type == SOCK_STREAM || type == SOCK_SEQPACKET);
}

// Root's command runs under another id, and /dev/stdout checks the mode of the pipe.
Fd make_reopenable(Fd pipe, int stream) {
  struct stat status {};
  if (geteuid() == 0 && fstat(pipe.get(), &status) == 0) {
    fchmod(pipe.get(), (status.st_mode & 0777) | (is_input(stream) ? 0444 : 0222));
  }
  return pipe;
}

// The stream itself, if holding it gives no power but to read or write it. Otherwise empty.
Fd pass_directly(int stream) {
  struct stat status {};
  check(fstat(stream, &status), "examine a standard stream");
  if (S_ISDIR(status.st_mode)) {
    throw Error("descriptor " + std::to_string(stream) +
                    " is a folder, which would let the command out of the sandbox",
                {{"remove the redirection, and grant the folder", "--ro FOLDER"}});
  }
  if (S_ISFIFO(status.st_mode) && is_anonymous_pipe(stream)) {
    return make_reopenable(duplicate(stream), stream);
  }
  if (S_ISSOCK(status.st_mode) && is_fixed_connection(stream)) return duplicate(stream);
  if (!is_harmless_device(status)) return {};
  return status.st_uid == geteuid() ? reopen_unchangeable(stream) : duplicate(stream);
}

bool is_pipe_or_socket(int stream) {
  struct stat status {};
  check(fstat(stream, &status), "examine a standard stream");
  return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
}

enum class CallersPipes { Shared, Relayed };

class RelayedStreams final : public Streams {
 public:
  RelayedStreams(std::shared_ptr<Recording> recording, sandbox::OutputReserve reserve,
                 CallersPipes callers_pipes)
      : recording_(std::move(recording)), reserve_(reserve), callers_pipes_(callers_pipes) {
    const std::optional<int> terminal = find_terminal();
    const auto on_terminal = [&](int stream) {
      return terminal && is_same_terminal(stream, *terminal);
    };
    for (const int stream : kStandardStreams) {
      if (!on_terminal(stream)) command_side_.streams.at(stream) = connect(stream);
    }
    if (terminal) {
      terminal_.emplace(*terminal, on_terminal(STDIN_FILENO), !on_terminal(STDOUT_FILENO),
                        recording_);
      command_side_.terminal = terminal_->description();
    }
  }

  RelayedStreams(const RelayedStreams&) = delete;
  RelayedStreams& operator=(const RelayedStreams&) = delete;

  // Reached without finish() only when another error is on its way to the user.
  ~RelayedStreams() override { finish_relays(); }

  // The command gets the same number, with a pipe behind it.
  void add_named(int number) {
    Fd pipe = pass_directly(number);
    if (!pipe) {
      const int original = originals_.emplace_back(duplicate(number)).get();
      pipe = make_reopenable(pipes_.emplace_back(original, nullptr, reserve_).take_command_end(),
                             original);
    }
    command_side_.named.emplace_back(check(dup2(pipe.get(), number), "pass a descriptor on"));
  }

  sandbox::CommandStreams take_command_side() override { return std::move(command_side_); }

  void start(Fd terminal) override {
    for (PipeRelay& relay : pipes_) relay.start();
    if (terminal_ && terminal) terminal_->start(std::move(terminal));
  }

  void use_desktop(std::shared_ptr<Desktop> desktop) override {
    if (terminal_) terminal_->use_desktop(std::move(desktop));
  }

  void ask(UserQuestion question) override {
    if (terminal_) return terminal_->ask(std::move(question));
    question.answer(false);
  }

  void resize() override {
    if (terminal_) terminal_->resize();
  }

  void suspend() override {
    if (terminal_) terminal_->suspend();
  }

  void resume() override {
    if (terminal_) terminal_->resume();
  }

  void finish() override {
    if (const std::exception_ptr failure = finish_relays()) std::rethrow_exception(failure);
    if (recording_) recording_->check_whole();
    if (callers_pipes_ == CallersPipes::Relayed &&
        std::ranges::any_of(pipes_, &PipeRelay::is_cut)) {
      report(
          Error("a process that the command left running still has its output open; its next "
                "write there fails as a broken pipe",
                {{"to keep what it writes", "PROGRAM >FILE 2>&1 &"}}));
    }
  }

 private:
  Fd connect(int stream) {
    // One pipe for both keeps the order of `2>&1`.
    const Fd& output = command_side_.streams[STDOUT_FILENO];
    if (stream == STDERR_FILENO && output && is_same_inode(STDOUT_FILENO, stream)) {
      return duplicate(output.get());
    }
    const bool is_kept_out = callers_pipes_ == CallersPipes::Relayed && is_pipe_or_socket(stream);
    Fd direct = is_kept_out ? Fd() : pass_directly(stream);
    if (direct && (!recording_ || stream == STDIN_FILENO)) return direct;
    return make_reopenable(pipes_.emplace_back(stream, recording_, reserve_).take_command_end(),
                           stream);
  }

  // Finishes every relay, and returns the first failure.
  std::exception_ptr finish_relays() noexcept {
    std::exception_ptr failure;
    const auto finish_one = [&](auto& relay) {
      try {
        relay.finish();
      } catch (...) {
        if (!failure) failure = std::current_exception();
      }
    };
    if (terminal_) finish_one(*terminal_);
    for (PipeRelay& relay : pipes_) finish_one(relay);
    return failure;
  }

  std::shared_ptr<Recording> recording_;
  sandbox::OutputReserve reserve_;
  CallersPipes callers_pipes_;
  sandbox::CommandStreams command_side_;
  std::optional<TerminalRelay> terminal_;
  std::vector<Fd> originals_;  // of the named descriptors that are relayed
  std::list<PipeRelay> pipes_;
};

}  // namespace

std::unique_ptr<Streams> prepare_streams(std::shared_ptr<Recording> recording,
                                         sandbox::OutputReserve reserve,
                                         const std::set<int>& named) {
  auto streams =
      std::make_unique<RelayedStreams>(std::move(recording), reserve, CallersPipes::Shared);
  for (const int number : named) streams->add_named(number);
  return streams;
}

std::unique_ptr<Streams> prepare_exec_streams(sandbox::OutputReserve reserve) {
  return std::make_unique<RelayedStreams>(nullptr, reserve, CallersPipes::Relayed);
}

}  // namespace corral::terminal
