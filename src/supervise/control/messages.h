#pragma once

// What `corral allow` and a run say to each other: one request and one reply on each connection.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace corral {

struct ControlRequest {
  enum class Kind : std::uint8_t { Waiting, Allow, Refuse };

  Kind kind = Kind::Waiting;
  std::string rule;  // as after --allow
  bool allow_private = false;
};

struct WaitingHost {
  std::string rule;  // the one that would allow it
  std::uint64_t seconds_left = 0;
};

std::string encode_request(const ControlRequest& request);
std::string encode_reply(const std::vector<WaitingHost>& waiting);
std::string encode_reply(const Error& refusal);

// Both throw for a message that is malformed or of another version.
ControlRequest decode_request(std::string_view message);
std::vector<WaitingHost> decode_reply(std::string_view message);  // also throws a refusal

}  // namespace corral
