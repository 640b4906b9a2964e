#include "network/gateway/stream.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/shortage.h"
#include "base/tcp.h"
#include "network/gateway/platform.h"

namespace corral::network {
namespace {

constexpr unsigned kReadsBeforeYield = 16;
// Below this, two copies cost less than the kernel's pipe.
constexpr std::size_t kWorthSplicing = 16384;

}  // namespace

void Stream::consume(std::size_t count) {
  begin_ += count;
  if (begin_ < end_) return;
  buffer_.reset();
  begin_ = end_ = 0;
}

Stream::Got Stream::read_into_buffer() {
  const std::span<char> space(buffer_.get() + end_, kBufferBytes - end_);
  std::size_t count = 0;
  if (tls_) {
    count = tls_->read(space);
    if (count == 0 && tls_->ending() == TlsSession::Ending::None) return Got::Nothing;
    if (count == 0 && tls_->ending() == TlsSession::Ending::Failed) {
      throw broken(Broken::While::Reading);
    }
  } else {
    const ssize_t result = recv(socket_.fd(), space.data(), space.size(), 0);
    if (result < 0 && errno == EAGAIN) return Got::Nothing;
    if (result < 0) throw_if_shortage("read from a connection");
    if (result < 0) throw broken(Broken::While::Reading);
    count = result;
  }
  // The kernel tells of a reset only once. If a write got the news, a read sees a plain end.
  if (count == 0 && was_reset_ && !(tls_ && ended_cleanly())) throw broken(Broken::While::Reading);
  end_ += count;
  bytes_read_ += count;
  return count == 0 ? Got::End : Got::Bytes;
}

Stream::Got Stream::fill_now() {
  if (is_full()) throw broken(Broken::While::Reading);
  if (!buffer_) buffer_ = std::make_unique_for_overwrite<char[]>(kBufferBytes);
  if (begin_ > 0) {
    std::memmove(buffer_.get(), buffer_.get() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  const Got got = read_into_buffer();
  consume(0);
  return got;
}

Task<bool> Stream::fill() {
  if (++reads_in_a_row_ % kReadsBeforeYield == 0) co_await yield();
  while (true) {
    const Got got = fill_now();
    if (got != Got::Nothing) co_return got == Got::Bytes;
    reads_in_a_row_ = 0;
    co_await socket_.readable();
  }
}

Task<> Stream::fill_or_break() {
  const bool more = co_await fill();
  if (!more) throw broken(Broken::While::Reading);
}

Task<> Stream::send_all(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(socket_.fd(), bytes.data(), bytes.size(), 0);
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else {
      co_await await_room(errno);
    }
  }
}

Task<> Stream::await_room(int error) {
  if (is_shortage(error)) throw SystemError("write to a connection", error);
  if (error != EAGAIN) {
    // EPIPE follows a reset that a read has seen, or that came after the peer's own end.
    was_reset_ = was_reset_ || error != EPIPE;
    throw broken(Broken::While::Writing);
  }
  awaits_room_ = true;
  co_await socket_.writable();
  awaits_room_ = false;
}

Task<> Stream::send_tls_output() {
  const std::string output = std::move(tls_->output());
  tls_->output().clear();
  co_await send_all(output);
}

Task<> Stream::write(std::string_view bytes) {
  if (bytes.empty()) co_return;
  bytes_written_ += bytes.size();
  if (!tls_) co_return co_await send_all(bytes);
  if (!ended_cleanly()) throw broken(Broken::While::Writing);
  tls_->write(bytes);
  co_await send_tls_output();
}

Task<> Stream::copy_to(Stream& other, std::uint64_t count) {
  const bool until_end = count == kUntilEnd;
  while (count > 0) {
    if (buffered().empty()) {
      const bool more = co_await fill();
      if (!more && until_end) co_return;
      if (!more) throw broken(Broken::While::Reading);
    }
    const std::size_t size = std::min<std::uint64_t>(count, buffered().size());
    co_await other.write(buffered().substr(0, size));
    consume(size);
    count -= size;
    if (count > 0 && size >= kWorthSplicing && !tls_ && !other.tls_) {
      const std::uint64_t moved = co_await move_in_kernel(*this, other, count);
      count -= moved;
    }
  }
}

Task<> Stream::discard_rest() {
  for (bool more = true; more;) {
    consume(buffered().size());
    more = co_await fill();
  }
}

Task<> Stream::end_writing(bool cleanly) {
  if (tls_ && cleanly) {
    tls_->close();
    co_await send_tls_output();
  }
  reset_on_close(socket_.fd(), false);
  shutdown(socket_.fd(), SHUT_WR);
}

bool Stream::ended_cleanly() const {
  return !tls_ || tls_->ending() == TlsSession::Ending::None ||
         tls_->ending() == TlsSession::Ending::Clean;
}

Task<> Stream::start_tls(std::unique_ptr<TlsSession> session) {
  consume(buffered().size());
  tls_ = std::move(session);
  while (true) {
    bool done = false;
    try {
      done = tls_->shake_hands();
    } catch (const TlsError&) {
      // The alert that tells the peer why, if the socket takes it at once.
      const std::string alert = std::exchange(tls_->output(), {});
      send(socket_.fd(), alert.data(), alert.size(), 0);
      throw;
    }
    co_await send_tls_output();
    if (done) co_return;
    co_await socket_.readable();
  }
}

}  // namespace corral::network
