#pragma once

// Where knowledge of one kind of server joins the HTTP relay.

#include <memory>
#include <optional>
#include <string>

#include "network/gateway/connection.h"
#include "network/gateway/held_body.h"
#include "protocol/request_target.h"

namespace corral::network {

struct WholeResponse {
  protocol::HttpHead head;
  std::string body;
};

// A response that the gateway gives in place of the server's. The connection stays open.
struct OwnAnswer {
  int status = 0;
  std::string content_type;
  std::string body;
  std::string refusal;          // for the log; empty if the request counts as allowed
  std::shared_ptr<void> lease;  // dropped once the answer is sent
};

// A request that has not gone on yet. Secrets are swapped after the filter.
struct FilteredRequest {
  protocol::HttpHead& head;
  const protocol::RequestTarget& target;
  HeldBody& body;
  // The rule that allows it, for the log. It is refused if it has none after the filter.
  std::optional<std::string> rule;
};

// The server at the other end of the connection.
class FilteredServer {
 public:
  virtual ~FilteredServer() = default;

  // Sends a request of the filter's own, with secrets swapped, and reads up to `limit` bytes of
  // the answer. If that fails the client gets a 502, and this never returns.
  virtual Task<WholeResponse> ask(protocol::HttpHead request, std::string body,
                                  std::size_t limit) = 0;
};

// One for each connection.
class RequestFilter {
 public:
  virtual ~RequestFilter() = default;

  // Nothing lets the request go on, with the head as it is left. May throw Refusal or HttpError.
  virtual Task<std::optional<OwnAnswer>> judge(FilteredRequest& request,
                                               FilteredServer& server) = 0;
};

// Nothing if the host needs none.
std::unique_ptr<RequestFilter> filter_for(const protocol::wire::Carry& order);

// A request for FilteredServer::ask, to the host that `beside` is for.
protocol::HttpHead own_request(std::string_view method, std::string_view target,
                               const protocol::HttpHead& beside);

}  // namespace corral::network
