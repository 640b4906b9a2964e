#pragma once

// How a request is checked and rewritten, and what its answer may show. The relays of HTTP/1 and
// HTTP/2 both go through here, and add only their own framing.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "network/gateway/kept_request.h"
#include "network/gateway/request_filter.h"
#include "network/gateway/scrubbed_response.h"

namespace corral::network {

inline constexpr int kSwitchingProtocols = 101;
inline constexpr int kUnauthorized = 401;

// One request and its response. It is logged when it is destroyed.
struct Exchange {
  Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  protocol::wire::RequestEnded entry;
  bool asks_upgrade = false;
  bool is_http_1_0 = false;
  bool may_replay = true;  // if the server rejects a token that can be renewed
  std::vector<protocol::wire::SecretRejected> secrets_sent;
  std::optional<KeptRequest> again;
  std::optional<OwnAnswer> answer;  // a filter's, in place of the server's
  // Of a filter's own request, whose response is kept for it.
  std::optional<WholeResponse> kept;
  std::size_t most_kept = 0;
};

// What the checks need of a relay.
class Transport : public FilteredServer {
 public:
  // Sends the client 100 Continue.
  virtual Task<> invite_body(const protocol::HttpHead& request) = 0;
};

// One for each connection. All throw Refusal or HttpError.
class ExchangeRules {
 public:
  explicit ExchangeRules(Connection& connection)
      : connection_(connection), order_(connection.order), filter_(filter_for(order_)) {}

  // Leaves the request ready to be sent, or else an answer in the exchange.
  Task<> prepare(protocol::HttpHead& request, HeldBody& body, Exchange& exchange,
                 Transport& transport);
  // The same for a request of a filter's own.
  Task<> prepare_own(protocol::HttpHead& request, const std::string& body, Exchange& exchange);
  // After a 401. True if `exchange.again` now has a new token.
  Task<bool> renew(Exchange& exchange);

  void note_refusal(Exchange& exchange, const Refusal& refusal) const;
  // Scrubs the exchange's own answer, and notes it for the log.
  OwnAnswer take_answer(Exchange& exchange) const;
  void check_response(const protocol::HttpHead& response, Exchange& exchange) const;

  [[nodiscard]] std::vector<std::string> hidden_texts() const;
  [[nodiscard]] Hidden hidden_in(const protocol::HttpHead& response,
                                 const Exchange& exchange) const;

 private:
  void open_entry(const protocol::HttpHead& request, protocol::wire::RequestEnded& entry) const;
  Task<> address(protocol::HttpHead& request, const protocol::RequestTarget& target,
                 Exchange& exchange);

  Connection& connection_;
  const protocol::wire::Carry& order_;
  std::unique_ptr<RequestFilter> filter_;
  std::vector<std::string> hidden_;
};

}  // namespace corral::network
