#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <utility>

#include "protocol/scrubber.h"

namespace corral::protocol {

// Scrubs what a WebSocket server sends. A message may be cut into frames anywhere, with control
// frames between them, so its payload is scrubbed as one text. Every frame keeps its size and
// place.
class FrameScrubber {
 public:
  // Behind what might be the start of a secret. Past this, that start is passed on.
  static constexpr std::size_t kMaxWaitingFrames = 256;

  explicit FrameScrubber(Scrubber scrubber) : scrubber_(std::move(scrubber)) {}

  // Returns what can be passed on now. The end of a message is never held back.
  std::string feed(std::string_view bytes);

 private:
  struct Frame {
    std::string front;             // its header, or all of a control frame, until passed on
    std::uint64_t to_pass_on = 0;  // of its share of the message
  };

  void add_to_front(char byte);
  std::string release();

  Scrubber scrubber_;
  std::string front_;
  std::uint64_t to_read_ = 0;
  bool ends_message_ = false;
  std::list<Frame> waiting_;
  std::string scrubbed_;  // the payload of the waiting frames, as far as it is cleared
};

}  // namespace corral::protocol
