#include "terminal/pipe_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/poll_devices.h"
#include "base/shortage.h"
#include "terminal/output_filter.h"

namespace corral::terminal {
namespace {

// A session's child may pass its output on, as in `exec > >(tee log)`.
constexpr std::chrono::seconds kTimeForChildrensOutput{1};

using PipeChunk = std::array<char, 65536>;  // left unset, so that only what is read touches a page

std::string stream_name(int stream) {
  if (stream > STDERR_FILENO) return "descriptor named among the arguments";
  return std::array{"standard input", "standard output", "standard error"}.at(stream);
}

// False once `stop` is closed.
bool await(int fd, short events, int stop) {
  std::array<pollfd, 2> waits{{{fd, events, 0}, {stop, POLLIN, 0}}};
  while (poll_devices(waits, -1) < 0) {
    if (errno != EINTR) throw_errno("wait for a stream");
  }
  return waits[1].revents == 0;
}

bool is_readable_before(int pipe, std::chrono::steady_clock::time_point deadline) {
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  pollfd ready{pipe, POLLIN, 0};
  return left.count() > 0 && poll(&ready, 1, static_cast<int>(left.count())) > 0;
}

int bytes_waiting(int pipe) {
  int count = 0;
  check(ioctl(pipe, FIONREAD, &count), "measure a pipe");
  return count;
}

// Returns how much went into the pipe before the command closed it or ended.
std::size_t fill_pipe(int pipe, std::string_view bytes, int stop) {
  std::size_t sent = 0;
  while (sent < bytes.size() && await(pipe, POLLOUT, stop)) {
    const ssize_t count = write(pipe, bytes.data() + sent, bytes.size() - sent);
    if (count < 0 && !may_try_again()) break;
    sent += std::max<ssize_t>(count, 0);
  }
  return sent;
}

// `unread` is the command's end of the pipe, kept only if the input can seek.
void relay_input(Fd pipe, int stream, const Fd& unread, int stop) {
  PipeChunk buffer;
  off_t taken = 0;
  off_t sent = 0;
  while (sent == taken && await(stream, POLLIN, stop)) {
    const ssize_t count = read(stream, buffer.data(), buffer.size());
    if (count < 0 && may_try_again()) continue;
    // EBADF: it was opened for writing only, as nohup does.
    if (count == 0 || (count < 0 && errno == EBADF)) break;
    taken += check(count, "read", stream_name(stream));
    sent += static_cast<off_t>(fill_pipe(pipe.get(), {buffer.data(), std::size_t(count)}, stop));
  }
  pipe.reset();
  if (!unread) return;
  await(-1, 0, stop);
  const int left = bytes_waiting(unread.get());
  // The command can add to its own pipe, but must not wind the file back past where it started.
  lseek(stream, std::max<off_t>(sent - left, 0) - taken, SEEK_CUR);
}

// Leaving closes the pipe, so the command's next write fails as a broken pipe. False if a
// writer was left behind.
bool relay_output(Fd pipe, int stream, int stop, Recording* recording,
                  sandbox::OutputReserve reserve) {
  using Source = Recording::Source;
  const Source source = stream == STDOUT_FILENO ? Source::Output : Source::Errors;
  std::optional<OutputFilter> filter;
  if (isatty(stream) != 0) filter.emplace().allow_queries(false);
  PipeChunk buffer;
  std::optional<ssize_t> left;  // at the command's end, as a session can leave a writer behind
  std::chrono::steady_clock::time_point deadline;
  bool has_ended = false;
  while (!left || *left > 0 || is_readable_before(pipe.get(), deadline)) {
    if (!left && !await(pipe.get(), POLLIN, stop)) {
      left = bytes_waiting(pipe.get());
      deadline = std::chrono::steady_clock::now() + kTimeForChildrensOutput;
      continue;
    }
    const ssize_t count = read(pipe.get(), buffer.data(), buffer.size());
    if (count < 0 && !left && may_try_again()) continue;
    if (count < 0) throw_if_shortage("read the command's", stream_name(stream));
    has_ended = count == 0;
    if (count <= 0) break;
    if (left) *left -= count;
    const std::string_view bytes(buffer.data(), count);
    if (recording != nullptr) recording->add(source, bytes);
    reserve.admit(stream, bytes.size());
    if (filter ? write_all(stream, filter->feed(bytes)) : write_all(stream, bytes)) continue;
    if (errno == EPIPE) return true;  // the reader has seen enough
    throw_errno("write the command's", stream_name(stream));
  }
  if (filter) write_all(stream, filter->screen().undo());
  return has_ended;
}

}  // namespace

bool is_input(int stream) {
  return stream == STDIN_FILENO ||
         (stream > STDERR_FILENO && (fcntl(stream, F_GETFL) & O_ACCMODE) != O_WRONLY);
}

PipeRelay::PipeRelay(int stream, std::shared_ptr<Recording> recording,
                     sandbox::OutputReserve reserve)
    : stream_(stream), reserve_(reserve) {
  Pipe pipe = make_pipe();
  if (!is_input(stream)) std::swap(pipe.reader, pipe.writer);
  command_end_ = std::move(pipe.reader);
  ends_ = std::make_shared<Ends>();
  ends_->recording = std::move(recording);
  ends_->own = std::move(pipe.writer);
  set_nonblocking(ends_->own.get(), true);
  if (is_input(stream) && lseek(stream, 0, SEEK_CUR) >= 0) {
    ends_->unread = duplicate(command_end_.get());
  }
}

void PipeRelay::start() {
  Pipe stop = make_pipe();
  stop_ = std::move(stop.writer);
  ends_->stop = std::move(stop.reader);
  thread_.emplace(
      [stream = stream_, reserve = reserve_, ends = std::move(ends_), is_cut = is_cut_] {
        if (is_input(stream)) {
          relay_input(std::move(ends->own), stream, ends->unread, ends->stop.get());
        } else {
          *is_cut = !relay_output(std::move(ends->own), stream, ends->stop.get(),
                                  ends->recording.get(), reserve);
        }
      });
}

void PipeRelay::finish() {
  if (!stop_) return;
  stop_.reset();
  if (thread_ && !thread_->wait() && !is_input(stream_)) {
    throw Error("interrupted before all of the command's " + stream_name(stream_) + " was written");
  }
}

}  // namespace corral::terminal
