#include "base/long_messages.h"

#include <poll.h>

#include <cerrno>

namespace corral {
namespace {

// Each part starts with one of these.
constexpr char kMoreFollows = '+';
constexpr char kLastPart = '.';

bool becomes_readable(const Channel& channel, std::chrono::milliseconds patience) {
  pollfd ready{channel.fd(), POLLIN, 0};
  while (true) {
    const int count = poll(&ready, 1, static_cast<int>(patience.count()));
    if (count == 0) errno = ETIMEDOUT;
    if (count >= 0 || errno != EINTR) return count > 0;
  }
}

// errno then says why, with EPIPE for a closed channel.
bool has_failed(Channel::Status status) {
  if (status == Channel::Status::Closed) errno = EPIPE;
  return status != Channel::Status::Done;
}

}  // namespace

bool send_long(const Channel& channel, std::string_view bytes) {
  do {
    const std::string_view part = bytes.substr(0, Channel::kMaxBytes - 1);
    bytes.remove_prefix(part.size());
    std::string message(1, bytes.empty() ? kLastPart : kMoreFollows);
    if (has_failed(channel.send(message.append(part)))) return false;
  } while (!bytes.empty());
  return true;
}

std::optional<std::string> receive_long(const Channel& channel,
                                        std::optional<std::chrono::milliseconds> patience) {
  std::string whole;
  Channel::Message part;
  while (whole.size() <= kMaxLongMessageBytes) {
    if (patience && !becomes_readable(channel, *patience)) return std::nullopt;
    if (has_failed(channel.receive(part))) return std::nullopt;
    whole.append(part.bytes, 1);
    if (part.bytes.starts_with(kLastPart)) return whole;
  }
  errno = EMSGSIZE;
  return std::nullopt;
}

}  // namespace corral
