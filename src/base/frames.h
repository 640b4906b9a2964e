// A Channel's messages over a stream socket, for a platform that has no SOCK_SEQPACKET.
#pragma once

#include "base/channel.h"

namespace corral {

inline constexpr std::size_t kFrameHeadBytes = 4;

// WouldBlock only if nothing has moved. Once a message has begun, the rest must follow in time.
Channel::Status send_frame(int socket, std::string_view bytes, std::span<const int> fds);
Channel::Status receive_frame(int socket, Channel::Message& message);

}  // namespace corral
