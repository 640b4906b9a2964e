#pragma once

#include <poll.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "protocol/http.h"

namespace corral::editor {

// The editor or the agent: whole messages in and out, through a poll loop. The descriptors stay
// blocking, as other processes share them.
class Peer {
 public:
  // With a queue this long, whatever fills it is left unread.
  static constexpr std::size_t kLongQueue = 1 << 20;

  enum class Framing : std::uint8_t { Lines, WebSocketClient, WebSocketServer };  // what it is

  Peer(Fd input, Fd output, Framing framing = Framing::Lines)
      : input_(std::move(input)), output_(std::move(output)), framing_(framing) {}
  Peer(Fd socket, Framing framing) : input_(std::move(socket)), framing_(framing) {}

  // For poll(), which passes over a descriptor of -1.
  [[nodiscard]] pollfd to_read(bool wanted = true) const;
  [[nodiscard]] pollfd to_write() const;
  std::size_t read_some();
  void write_some();

  // The next whole message. Throws past kMaxMessageBytes.
  std::optional<std::string> take();
  void send(std::string_view message);

  // Before the first frame. Nothing if the peer leaves, or is silent for ten seconds.
  std::optional<protocol::HttpHead> wait_for_head(protocol::HttpReader::Kind kind);
  void send_bytes(std::string_view bytes);

  void flush();  // waits
  void close_output();

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] std::size_t queued() const { return outgoing_.size() - written_; }

 private:
  [[nodiscard]] int output_fd() const;
  std::optional<std::string> take_line();
  std::optional<std::string> take_frames();

  Fd input_;
  Fd output_;
  Framing framing_;
  std::string incoming_;
  std::size_t taken_ = 0;
  std::size_t searched_ = 0;  // beyond `taken_`, for a line's end
  std::string fragments_;
  std::string outgoing_;
  std::size_t written_ = 0;
  bool has_ended_ = false;
  bool is_deaf_ = false;
};

}  // namespace corral::editor
