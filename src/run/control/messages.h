#pragma once

// What corral's commands and a live run say to each other: one request and one reply on each
// connection.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "policy/policy.h"
#include "sandbox/outcome.h"

namespace corral::run {

struct ControlRequest {
  enum class Kind : std::uint8_t {
    Waiting,
    Allow,
    Refuse,
    Status,
    Exec,
    Attach,
    Link,
    ReadOnly,
    ReadWrite,
    Publish
  };

  Kind kind = Kind::Waiting;
  std::string rule;  // as after --allow, --ro, --rw or --publish
  bool allow_private = false;
  // With Exec, whose reply carries a link to the sessions and, if wanted, both sides of a pty. That
  // to Attach carries a link to the console, and that to Link is a SandboxLink's greeting.
  std::string command;  // for the record
  bool wants_terminal = false;

  [[nodiscard]] bool is_grant() const { return kind >= Kind::ReadOnly && kind <= Kind::Publish; }
};

struct GrantReply {
  std::vector<std::string> notes;
  policy::PortMapping port;
};

struct RunStatus {
  bool is_detached = false;
  std::optional<sandbox::CurrentUse> use;
  std::optional<std::uint64_t> disk_reserve;  // if the policy sets it
};

struct WaitingHost {
  std::string rule;  // the one that would allow it
  std::uint64_t seconds_left = 0;
};

std::string encode_request(const ControlRequest& request);
std::string encode_reply(const std::vector<WaitingHost>& waiting);
std::string encode_reply(const RunStatus& status);
std::string encode_reply(const GrantReply& grant);
std::string encode_reply(const Error& refusal);

// These throw for a message that is malformed or of another version.
ControlRequest decode_request(std::string_view message);
std::vector<WaitingHost> decode_reply(std::string_view message);  // also throws a refusal
RunStatus decode_status(std::string_view message);                // likewise
GrantReply decode_grant_reply(std::string_view message);          // likewise

}  // namespace corral::run
