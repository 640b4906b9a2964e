#pragma once

#include <cstdint>
#include <string>

namespace corral::record {

// One line of a run's log. Its text may come from the sandbox.
struct Event {
  // Rule: added while it ran. Guard: a file that was held, or a config that was not saved.
  // File: under `trace`. Exec: a command of `corral exec`. Hint: what the command may have lacked.
  // Bridge: a request for something that is done outside, such as a signature.
  enum class Kind {
    Lookup,
    Connection,
    Request,
    Limit,
    Rule,
    Guard,
    Package,
    File,
    Exec,
    Hint,
    Bridge
  };

  Kind kind = Kind::Connection;
  bool allowed = true;
  std::string host;  // a name or an address
  std::uint16_t port = 0;
  std::string method;
  std::string path;
  std::string rule;    // the rule that decided and its origin, if one did
  std::string reason;  // why it was denied, or failed
  std::string fix;     // the flag that would allow it, ready to paste
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::string package;  // "npm:left-pad@1.3.0"
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void add(const Event& event) = 0;
};

}  // namespace corral::record
