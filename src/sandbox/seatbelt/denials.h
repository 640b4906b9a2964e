// Seatbelt tells only the system log what it denied.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/event_loop.h"
#include "sandbox/sandbox.h"

namespace corral::sandbox {

// From one line of `log stream --style ndjson`. Nothing for noise and for other runs' denials.
std::optional<Denial> read_denial(std::string_view line, std::string_view tag);

class DenialReader {
 public:
  DenialReader(EventLoop& loop, Fd log, std::string tag, std::function<void(const Denial&)> denied);

  // Takes what has arrived. False if there was nothing.
  bool read_some();

 private:
  Fd log_;
  std::string tag_;
  std::function<void(const Denial&)> denied_;
  std::string unread_;
  EventLoop::Wait readable_;
};

}  // namespace corral::sandbox
