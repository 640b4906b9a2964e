#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include "network/gateway/platform.h"
#include "network/gateway/stream.h"

namespace corral::network {
namespace {

// Together a quarter of what Linux lets one user keep in pipes before it shrinks all new ones.
constexpr std::size_t kMaxPipes = 16;
constexpr int kPipeBytes = 1 << 20;

// A connection holds a pipe only while bytes are in it.
class BorrowedPipe {
 public:
  BorrowedPipe() {
    if (!pool().spare.empty()) {
      pipe_ = std::move(pool().spare.back());
      pool().spare.pop_back();
      return;
    }
    std::array<int, 2> ends{};
    if (pool().made == kMaxPipes || pipe2(ends.data(), O_NONBLOCK) < 0) return;
    ++pool().made;
    pipe_ = {Fd(ends[0]), Fd(ends[1])};
    fcntl(ends[0], F_SETPIPE_SZ, kPipeBytes);
  }
  BorrowedPipe(const BorrowedPipe&) = delete;
  BorrowedPipe& operator=(const BorrowedPipe&) = delete;
  ~BorrowedPipe() {
    if (!pipe_.reader) return;
    if (held_ == 0) {
      pool().spare.push_back(std::move(pipe_));
    } else {
      --pool().made;  // no other connection may get these bytes
    }
  }

  explicit operator bool() const { return static_cast<bool>(pipe_.reader); }
  [[nodiscard]] bool empty() const { return held_ == 0; }

  ssize_t fill(int socket, std::uint64_t limit) {
    const std::size_t most = std::min<std::uint64_t>(limit, kPipeBytes);
    const ssize_t count = splice(socket, nullptr, pipe_.writer.get(), nullptr, most, kFlags);
    if (count > 0) held_ += count;
    return count;
  }

  ssize_t drain(int socket) {
    const ssize_t count = splice(pipe_.reader.get(), nullptr, socket, nullptr, held_, kFlags);
    if (count > 0) held_ -= count;
    return count;
  }

 private:
  static constexpr unsigned kFlags = SPLICE_F_MOVE | SPLICE_F_NONBLOCK;

  struct Pool {
    std::vector<Pipe> spare;
    std::size_t made = 0;
  };

  static Pool& pool() {
    static Pool the_pool;
    return the_pool;
  }

  Pipe pipe_;
  std::size_t held_ = 0;
};

}  // namespace

Task<std::uint64_t> move_in_kernel(Stream& from, Stream& to, std::uint64_t limit) {
  std::uint64_t moved = 0;
  while (moved < limit) {
    // Waiting each time lets other connections run, too.
    co_await from.socket().readable();
    BorrowedPipe pipe;
    if (!pipe) break;
    const ssize_t count = pipe.fill(from.socket().fd(), limit - moved);
    if (count < 0 && errno != EAGAIN) throw from.broken(Broken::While::Reading);
    // EAGAIN here can be urgent data, which only an ordinary read gets past.
    if (count <= 0) break;
    moved += count;
    from.count_read(count);
    while (!pipe.empty()) {
      if (pipe.drain(to.socket().fd()) < 0) co_await to.await_room(errno);
    }
    to.count_written(count);
  }
  co_return moved;
}

}  // namespace corral::network
