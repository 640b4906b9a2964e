#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fd.h"

namespace corral {

// One end of a link between two of corral's processes: whole messages, with descriptors.
class Channel {
 public:
  static constexpr std::size_t kMaxBytes = 32768;
  static constexpr std::size_t kMaxFds = 8;

  enum class Status {
    Done,
    WouldBlock,
    Closed,  // by the other end
    Failed,  // errno says why
  };

  struct Message {
    std::string bytes;
    std::vector<Fd> fds;
  };

  Channel() = default;
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}
  static std::pair<Channel, Channel> make_pair();

  // Both wait unless the descriptor is non-blocking. A message is never empty.
  Status send(std::string_view bytes, std::span<const int> fds = {}) const;
  Status receive(Message& message) const;

  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  Fd socket_;
};

}  // namespace corral
