#include "cli/serve/task.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "base/children.h"
#include "base/shortage.h"

namespace corral::cli {
namespace {

constexpr std::size_t kMostDrains = 1024;  // one more pushes out the oldest
constexpr std::chrono::milliseconds kDrainPause{10};
// For a child that passes the command's output on, as in `exec > >(tee log)`.
constexpr std::chrono::seconds kLinger{1};
constexpr std::size_t kMostKeptText = 256 << 20;
// More than a pipe or socket holds, so all that the command itself wrote.
constexpr std::uint64_t kMostOutputAfterEnd = 2 << 20;

// Empty if there is nothing yet, and nothing at the end. It lasts until the next call.
std::optional<std::string_view> read_piece(const Fd& stream) {
  static std::array<char, 256 << 10> buffer;
  const ssize_t count = read(stream.get(), buffer.data(), buffer.size());
  if (count > 0) return std::string_view(buffer.data(), count);
  if (count < 0 && may_try_again()) return "";
  return std::nullopt;
}

}  // namespace

void OutputDrains::add(Fd stream) {
  if (drains_.size() == kMostDrains) drains_.pop_front();
  listen(drains_.insert(drains_.end(), {std::move(stream)}));
}

// The pause keeps an endless writer from taking this process's time.
void OutputDrains::listen(std::list<Drain>::iterator drain) {
  drain->wait = loop_.on_readable(drain->stream.get(), [this, drain] {
    if (read_piece(drain->stream)) {
      drain->wait = loop_.after(kDrainPause, [this, drain] { listen(drain); });
    } else {
      drains_.erase(drain);
    }
  });
}

RpcTask::RpcTask(EventLoop& loop, RpcWire& wire, OutputDrains& drains, Setup setup)
    : loop_(loop), wire_(wire), drains_(drains), setup_(std::move(setup)) {
  if (setup_.input) set_nonblocking(setup_.input.get(), true);
  for (const Output& output : setup_.outputs) {
    if (output.stream) set_nonblocking(output.stream.get(), true);
  }
  if (is_session()) answered_ = loop_.on_readable(setup_.lifeline.fd(), [this] { read_answer(); });
  if (setup_.timeout) {
    deadline_ = loop_.after(*setup_.timeout, [this] {
      end_.timed_out = true;
      signal(SIGKILL);
    });
  }
  read_if_there_is_room();
}

void RpcTask::read_if_there_is_room() {
  const bool has_room = wire_.has_room() && (setup_.window == 0 || unacknowledged_ < setup_.window);
  for (std::size_t index = 0; index < setup_.outputs.size(); ++index) {
    Output& output = setup_.outputs.at(index);
    const bool is_wanted = output.stream && (has_room || !output.is_relayed || output.is_cut);
    if (std::exchange(output.is_read, is_wanted) == is_wanted) continue;
    output.readable.cancel();
    if (!is_wanted) continue;
    output.readable = loop_.on_readable(output.stream.get(), [this, index] {
      read_output(index);
      read_if_there_is_room();
      if ((!is_session() || is_lingering_) && !has_open_output()) finish();
    });
  }
}

// Whether there was any.
bool RpcTask::read_output(std::size_t index) {
  Output& output = setup_.outputs.at(index);
  const std::optional<std::string_view> piece = read_piece(output.stream);
  if (!piece) {
    output.readable.cancel();
    output.stream.reset();
  }
  if (!piece || piece->empty()) return false;
  const std::uint64_t most = output.is_relayed ? setup_.max_output : kMostKeptText;
  const std::string_view kept =
      most == 0 ? *piece : piece->substr(0, most - std::min(most, output.size));
  output.size += piece->size();
  if (kept.size() < piece->size() && !std::exchange(output.is_cut, true) && setup_.ends_when_cut)
    signal(SIGKILL);
  if (!output.is_relayed) {
    output.text += kept;
  } else if (!kept.empty()) {
    unacknowledged_ += kept.size();
    wire_.notify("output",
                 Json::object({{"request", id()}, {"stream", index == 0 ? "stdout" : "stderr"}}),
                 kept);
  }
  return true;
}

void RpcTask::acknowledge(std::uint64_t count) {
  unacknowledged_ -= std::min(count, unacknowledged_);
  read_if_there_is_room();
}

// As with a pipe of a shell's, what the process will never read is dropped.
std::size_t RpcTask::offer(std::string_view bytes) const {
  if (bytes.empty() || !setup_.input) return bytes.size();
  const ssize_t count = write(setup_.input.get(), bytes.data(), bytes.size());
  if (count >= 0) return count;
  return may_try_again() ? 0 : bytes.size();
}

void RpcTask::input_taken(const Json& id, bool closes) {
  if (closes && setup_.is_terminal) std::ignore = offer("\x04");
  if (closes && !setup_.is_terminal) setup_.input.reset();
  wire_.answer(id, Json::object());
}

void RpcTask::add_input(const Json& id, std::string_view data, bool closes) {
  if (!setup_.input) throw RpcError("closed", "the request's standard input is closed");
  if (waiting_input_ + data.size() > kMaxWaitingInput)
    throw RpcError("busy", "16 MB of input are waiting already");
  if (inputs_.empty()) {
    data.remove_prefix(offer(data));
    if (data.empty()) return input_taken(id, closes);
    writable_ = loop_.on_writable(setup_.input.get(), [this] { write_input(); });
  }
  waiting_input_ += data.size();
  inputs_.push_back({id, std::string(data), closes});
}

void RpcTask::write_input() {
  for (; !inputs_.empty(); inputs_.pop_front()) {
    const Input& first = inputs_.front();
    input_taken_ += offer(std::string_view(first.bytes).substr(input_taken_));
    if (input_taken_ < first.bytes.size()) return;
    waiting_input_ -= std::exchange(input_taken_, 0);
    input_taken(first.id, first.closes);
  }
  writable_.cancel();
}

void RpcTask::signal(int number) const {
  if (!is_session()) throw RpcError("no-request", "that request takes no signal");
  // As if typed, where a shell may have put another job in the foreground.
  const bool is_key = number == SIGINT || number == SIGQUIT;
  if (is_key && setup_.is_terminal && ioctl(setup_.input.get(), TIOCSIG, number) == 0) return;
  setup_.lifeline.send(std::string(1, static_cast<char>(number)));
}

void RpcTask::resize(std::uint16_t rows, std::uint16_t columns) const {
  if (!setup_.is_terminal) throw RpcError("no-request", "that request has no terminal");
  const winsize size{rows, columns};
  check(ioctl(setup_.input.get(), TIOCSWINSZ, &size), "set the terminal's size");
}

void RpcTask::read_answer() {
  try {
    end_.answer = sandbox::receive_exec_answer(setup_.lifeline);
  } catch (const SystemError&) {
    return;  // the answer is still there, for the loop's next turn
  }
  using Kind = sandbox::ExecAnswer::Kind;
  if (end_.answer && end_.answer->kind == Kind::Started) {
    if (setup_.tells_start)
      wire_.notify("started", Json::object({{"request", id()}, {"pid", end_.answer->number}}));
    return;
  }
  is_lingering_ = end_.answer && end_.answer->kind == Kind::Exited && !setup_.is_terminal;
  if (!is_lingering_ || !has_open_output()) return finish();
  answered_.cancel();
  deadline_ = loop_.after(kLinger, [this] { finish(); });
}

bool RpcTask::has_open_output() const {
  return setup_.outputs[0].stream || setup_.outputs[1].stream;
}

void RpcTask::finish() {
  for (std::size_t index = 0; index < setup_.outputs.size(); ++index) {
    Output& output = setup_.outputs.at(index);
    const std::uint64_t last = output.size + kMostOutputAfterEnd;
    while (output.stream && output.size < last && read_output(index)) continue;
    output.readable.cancel();
    if (!output.stream || setup_.is_terminal) continue;
    left_output_open_ = true;
    drains_.add(std::move(output.stream));
  }
  if (!is_session())
    end_.answer = {sandbox::ExecAnswer::Kind::Exited,
                   shell_status(wait_for_child(setup_.own_process))};
  // It ended by itself before the signal came.
  if (end_.answer && end_.answer->kind == sandbox::ExecAnswer::Kind::Exited) end_.timed_out = false;
  for (const Input& input : std::exchange(inputs_, {})) wire_.answer(input.id, Json::object());
  for (EventLoop::Wait* wait : {&writable_, &answered_, &deadline_}) wait->cancel();
  std::exchange(setup_.done, {})(*this);
}

std::chrono::milliseconds RpcTask::elapsed() const {
  return std::chrono::floor<std::chrono::milliseconds>(EventLoop::Clock::now() - began_);
}

const run::SessionEnd& RpcTask::end() const {
  if (end_.answer) end_.answer->check_start(setup_.folder);
  return end_;
}

}  // namespace corral::cli
