#include "editor/peer.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>

#include "base/error.h"
#include "base/shortage.h"
#include "editor/message.h"
#include "editor/websocket.h"

namespace corral::editor {
namespace {

constexpr std::size_t kPeerReadBytes = 65536;
constexpr std::chrono::seconds kHeadPatience{10};

void refuse_if_large(std::size_t bytes) {
  if (bytes > kMaxMessageBytes) throw Error("a message is larger than 32 MiB");
}

}  // namespace

int Peer::output_fd() const {
  return framing_ == Framing::Lines ? output_.get() : input_.get();
}

pollfd Peer::to_read(bool wanted) const {
  return {wanted && !has_ended_ ? input_.get() : -1, POLLIN, 0};
}

pollfd Peer::to_write() const {
  return {queued() > 0 ? output_fd() : -1, POLLOUT, 0};
}

std::size_t Peer::read_some() {
  incoming_.erase(0, std::exchange(taken_, 0));
  std::array<char, kPeerReadBytes> buffer;
  const ssize_t count = read(input_.get(), buffer.data(), buffer.size());
  if (count <= 0) {
    has_ended_ = count == 0 || !may_try_again();
    return 0;
  }
  incoming_.append(buffer.data(), static_cast<std::size_t>(count));
  return static_cast<std::size_t>(count);
}

// No more than a descriptor that is ready takes without waiting.
void Peer::write_some() {
  const ssize_t count =
      write(output_fd(), outgoing_.data() + written_, std::min<std::size_t>(queued(), PIPE_BUF));
  if (count < 0 && !may_try_again()) return close_output();
  written_ += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  if (written_ > outgoing_.size() / 2) outgoing_.erase(0, std::exchange(written_, 0));
}

std::optional<std::string> Peer::take() {
  return framing_ == Framing::Lines ? take_line() : take_frames();
}

std::optional<std::string> Peer::take_line() {
  const std::string_view rest = std::string_view(incoming_).substr(taken_);
  searched_ = std::min(rest.find('\n', searched_), rest.size());
  refuse_if_large(searched_);
  if (rest.empty() || (searched_ == rest.size() && !has_ended_)) return std::nullopt;
  taken_ += std::min(searched_ + 1, rest.size());
  return std::string(rest.substr(0, std::exchange(searched_, 0)));
}

std::optional<std::string> Peer::take_frames() {
  while (const std::optional<Frame> frame =
             read_frame(std::string_view(incoming_).substr(taken_))) {
    taken_ += frame->size;
    if (frame->kind == Frame::Kind::Close) has_ended_ = true;
    if (frame->kind == Frame::Kind::Close || frame->kind == Frame::Kind::Ping) {
      send_bytes(write_frame(has_ended_ ? Frame::Kind::Close : Frame::Kind::Pong, frame->payload,
                             framing_ == Framing::WebSocketServer));
    }
    if (frame->kind >= Frame::Kind::Close) continue;
    fragments_ += frame->payload;
    refuse_if_large(fragments_.size());
    if (frame->is_last) return std::exchange(fragments_, {});
  }
  return std::nullopt;
}

void Peer::send(std::string_view message) {
  if (framing_ != Framing::Lines) {
    return send_bytes(
        write_frame(Frame::Kind::Text, message, framing_ == Framing::WebSocketServer));
  }
  send_bytes(message);
  send_bytes("\n");
}

void Peer::send_bytes(std::string_view bytes) {
  if (!is_deaf_) outgoing_ += bytes;
}

std::optional<protocol::HttpHead> Peer::wait_for_head(protocol::HttpReader::Kind kind) {
  protocol::HttpReader reader(kind);
  const auto deadline = std::chrono::steady_clock::now() + kHeadPatience;
  while (!has_ended_ && std::chrono::steady_clock::now() < deadline) {
    pollfd wait = to_read();
    if (poll(&wait, 1, 1000) <= 0 || read_some() == 0) continue;
    taken_ = reader.read_head(incoming_);
    if (taken_ > 0) return reader.head();
  }
  return std::nullopt;
}

void Peer::flush() {
  if (!write_all(output_fd(), std::string_view(outgoing_).substr(written_)))
    throw_if_shortage("pass on the last messages");
  outgoing_.clear();
  written_ = 0;
}

void Peer::close_output() {
  is_deaf_ = true;
  outgoing_.clear();
  written_ = 0;
  output_.reset();
}

}  // namespace corral::editor
