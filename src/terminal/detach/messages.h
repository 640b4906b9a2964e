#pragma once

// What passes between a detached run's console, its supervisor and a viewer: a tag and a body.

#include <sys/ioctl.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/channel.h"
#include "record/store.h"

namespace corral::terminal {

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

inline std::string body_for(const record::StoredRun& run) {
  return ByteWriter().sized(run.project_state).sized(run.name).bytes();
}

inline record::StoredRun run_in(std::string_view body) {
  ByteReader reader(body);
  return {std::string(reader.sized()), std::string(reader.sized())};
}

inline std::string body_for(const winsize& size) {
  return ByteWriter().number(size.ws_row).number(size.ws_col).bytes();
}

inline winsize size_in(std::string_view body) {
  ByteReader reader(body);
  return {reader.number<std::uint16_t>(), reader.number<std::uint16_t>()};
}

}  // namespace corral::terminal
