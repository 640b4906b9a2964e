#pragma once

#include <memory>
#include <optional>

#include "network/gateway/exchange.h"
#include "network/gateway/http2/session.h"

namespace corral::network {

// One request on its way from the client's stream to a stream of the server's, and its response.
// Destroying it resets whichever of the two has not ended.
class Http2Request final : Transport {
 public:
  struct Parts {
    Connection& connection;
    ExchangeRules& rules;
    Http2Session& server;
  };

  Http2Request(Parts parts, std::unique_ptr<Http2Stream> client);

  // `changed` is called when one of the answers below may have changed. It must not destroy this.
  void start(Callback changed);

  [[nodiscard]] bool is_over() const { return over_; }
  [[nodiscard]] bool is_still_sending() const { return !over_ && !sent_; }
  // Whether it lost the server's connection, which the client must lose too.
  [[nodiscard]] bool is_cut() const { return cut_; }

 private:
  Task<> run();
  Task<> serve();
  Task<> pass_on();
  void send_request(const protocol::HttpHead& request, std::string start_of_body, bool with_body);
  Task<> send_body(std::string bytes);
  void end_upload();
  Task<protocol::HttpHead> read_response();
  Task<> return_response(protocol::HttpHead head);
  Task<> answer(const OwnAnswer& own);
  Task<> refuse(const Refusal& refusal);
  void pass_on_reset(const Http2Reset& reset);

  Task<> invite_body(const protocol::HttpHead& request) override;
  Task<WholeResponse> ask(protocol::HttpHead request, std::string body, std::size_t limit) override;

  Parts parts_;
  Callback changed_;
  std::unique_ptr<Http2Stream> client_;
  std::optional<Http2Stream> server_;
  std::optional<Exchange> exchange_;  // until it is logged
  protocol::HttpHead request_;
  bool reached_server_ = false;
  bool response_begun_ = false;
  bool sent_ = false;
  bool over_ = false;
  bool cut_ = false;
  Signal upload_ended_;
  Task<> uploading_;
  Task<> running_;
};

}  // namespace corral::network
