#pragma once

// What passes between a detached run's console, its supervisor and a viewer: a tag and a body.

#include <span>
#include <string>
#include <string_view>

#include "base/channel.h"

namespace corral {

enum class ConsoleTag : char {
  // From the supervisor.
  Started =
      'S',       // the run's project folder and name; answered in kind, and to a viewer with the id
  Viewer = 'V',  // with a link to one
  // From a viewer.
  Keys = 'k',
  Size = 'z',  // rows and columns; only one with a terminal sends it
  // To a viewer.
  Replay = 'r',  // output from before it came
  Output = 'o',
  Replaced = 'x',
  Ended = 'e',  // the exit status
};

inline constexpr std::size_t kConsoleChunk = 16384;

inline Channel::Status send_tagged(const Channel& channel, ConsoleTag tag,
                                   std::string_view body = {}, std::span<const int> fds = {}) {
  return channel.send(std::string(1, static_cast<char>(tag)).append(body), fds);
}

inline ConsoleTag tag_of(const Channel::Message& message) {
  return static_cast<ConsoleTag>(message.bytes.front());
}

inline std::string_view body_of(const Channel::Message& message) {
  return std::string_view(message.bytes).substr(1);
}

}  // namespace corral
