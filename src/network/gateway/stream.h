#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>

#include "network/gateway/reactor.h"
#include "network/gateway/tls.h"

namespace corral::network {

class Stream;

// A peer has reset its connection, or ended it in the middle of a message.
struct Broken : std::exception {
  enum class While { Reading, Writing };

  Broken(const Stream* which, While when) : stream(which), action(when) {}

  const Stream* stream;
  While action;
};

// One side of a connection, plain or TLS. One task may read while another writes. It has a buffer
// only while there are bytes in it, so an idle connection costs next to nothing.
class Stream {
 public:
  static constexpr std::size_t kBufferBytes = 65536;
  static constexpr std::uint64_t kUntilEnd = std::numeric_limits<std::uint64_t>::max();

  enum class Got { Bytes, Nothing, End };

  void attach(Fd socket) { socket_ = Watched(std::move(socket)); }
  Watched& socket() { return socket_; }

  [[nodiscard]] std::string_view buffered() const {
    return {buffer_.get() + begin_, end_ - begin_};
  }
  [[nodiscard]] bool is_full() const { return end_ - begin_ == kBufferBytes; }
  void consume(std::size_t count);

  // Both add to what is buffered, which must not be full. fill() is false at the end.
  Got fill_now();
  Task<bool> fill();
  Task<> fill_or_break();

  // The bytes must stay as they are until this is done.
  Task<> write(std::string_view bytes);

  // Passes on `count` bytes, or all until the end.
  Task<> copy_to(Stream& other, std::uint64_t count);
  Task<> discard_rest();

  // Until this is done, closing the socket resets it, also if the gateway is killed: the supervisor
  // hands it over so. Without `cleanly`, a TLS peer can tell that it may not have got everything.
  Task<> end_writing(bool cleanly = true);
  [[nodiscard]] bool ended_cleanly() const;

  // After a write has failed with `error`: waits if the peer has no room yet, and else throws.
  Task<> await_room(int error);
  [[nodiscard]] bool awaits_room() const { return awaits_room_; }

  // Throws TlsError. What is buffered must have been given to the session.
  Task<> start_tls(std::unique_ptr<TlsSession> session);
  [[nodiscard]] bool is_tls() const { return tls_ != nullptr; }
  [[nodiscard]] bool is_http2() const { return tls_ && tls_->chose_http2(); }

  [[nodiscard]] Broken broken(Broken::While action) const { return {this, action}; }
  void count_read(std::uint64_t count) { bytes_read_ += count; }
  void count_written(std::uint64_t count) { bytes_written_ += count; }
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }
  [[nodiscard]] std::uint64_t bytes_consumed() const { return bytes_read_ - buffered().size(); }
  [[nodiscard]] std::uint64_t bytes_written() const { return bytes_written_; }

 private:
  Got read_into_buffer();
  Task<> send_all(std::string_view bytes);
  Task<> send_tls_output();

  Watched socket_;
  std::unique_ptr<TlsSession> tls_;
  std::unique_ptr<char[]> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  unsigned reads_in_a_row_ = 0;
  bool awaits_room_ = false;
  bool was_reset_ = false;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t bytes_written_ = 0;
};

}  // namespace corral::network
