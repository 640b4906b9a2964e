#pragma once

#include <cstddef>
#include <string>

#include "network/gateway/stream.h"
#include "protocol/http.h"
#include "protocol/request_target.h"

namespace corral::network {

// A request as it was before its secrets were swapped, to be sent once more if the server rejects a
// token that can be renewed.
class KeptRequest {
 public:
  static constexpr std::size_t kMaxBodyBytes = 4 << 20;
  static constexpr std::size_t kMaxBytesOfAll = 32 << 20;

  // Not if its client waits for leave to send the body, or it has no stated length.
  static bool can_keep(const protocol::HttpHead& request);

  KeptRequest(protocol::HttpHead request, protocol::RequestTarget where);
  KeptRequest(const KeptRequest&) = delete;
  KeptRequest& operator=(const KeptRequest&) = delete;
  ~KeptRequest();

  protocol::HttpHead head;
  protocol::RequestTarget target;
  std::string body;
  std::string head_as_sent;
  bool is_sent = false;
};

// Whether the connection can take another request after this response, as far as can be seen now.
bool stays_open(const protocol::HttpHead& response, Stream& server);

}  // namespace corral::network
