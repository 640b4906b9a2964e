#pragma once

// What is checked and changed in a request before it goes on. The checks throw Refusal.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "network/gateway/connection.h"
#include "protocol/http.h"
#include "protocol/request_target.h"

namespace corral::network {

// The request line and the Host header must both name a host that this connection may reach.
protocol::RequestTarget check_destination(const protocol::HttpHead& request,
                                          const Connection& connection);

// What would make a server act on another method, path or request than the one that is judged.
void refuse_disguises(const protocol::HttpHead& request);

// Some servers merge trailers into the headers, which have been checked by then. Throws HttpError.
void check_request_trailers(const std::vector<protocol::HttpField>& trailers);

// TRACE, and its twin TRACK, ask for the request back. No credential is added to them.
void refuse_echo(const protocol::HttpHead& request, std::string_view credential);

// As readings_of, but never empty.
std::vector<std::string> clear_readings_of(const protocol::RequestTarget& target);

// Nothing if no rule allows it. Empty where there are no rules to ask.
std::optional<std::string> rule_allowing(const protocol::HttpHead& request,
                                         const protocol::RequestTarget& target,
                                         const std::vector<protocol::wire::RequestRule>& rules);

// Takes out an upgrade to a protocol that could carry requests unseen, such as HTTP/2. Returns
// whether the request still asks for one.
bool limit_upgrade(protocol::HttpHead& request, bool only_websocket);

// Toward a host with a secret: no session of another account, and no answer that cannot be read.
void limit_for_secret_host(protocol::HttpHead& request);

void address_to_server(protocol::HttpHead& request, const protocol::RequestTarget& target);
void address_to_proxy(protocol::HttpHead& request, const protocol::RequestTarget& target,
                      const protocol::wire::Carry& order);

}  // namespace corral::network
