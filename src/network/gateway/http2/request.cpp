#include "network/gateway/http2/request.h"

#include <fmt/format.h>
#include <nghttp2/nghttp2.h>

#include "network/gateway/request_checks.h"

namespace corral::network {
namespace {

bool has_body(const protocol::HttpHead& head) {
  return head.body != protocol::HttpHead::Body::Sized || head.body_size > 0;
}

bool is_grpc(const protocol::HttpHead& request) {
  const std::string* type = request.find("content-type");
  return type != nullptr && type->starts_with("application/grpc");
}

Task<protocol::HttpHead> read_response_head(Http2Stream& server) {
  const Http2Stream::Head head = co_await server.read_head();
  co_return response_in(head.fields, head.has_body);
}

}  // namespace

Http2Request::Http2Request(Parts parts, std::unique_ptr<Http2Stream> client)
    : parts_(parts), client_(std::move(client)), exchange_(std::in_place) {}

void Http2Request::start(Callback changed) {
  changed_ = std::move(changed);
  client_->on_reset = [this] {
    // A client may hang up as soon as it has sent its request, which the server must still get.
    if (!client_->was_lost_when_whole()) over_ = true;
    changed_();
  };
  running_ = run();
  running_.start();
}

Task<> Http2Request::run() {
  try {
    co_await serve();
  } catch (const Http2Reset& reset) {
    pass_on_reset(reset);
  } catch (const std::exception& error) {
    if (exchange_) exchange_->entry.result.reason = excerpt(error.what());
    client_->reset(NGHTTP2_INTERNAL_ERROR);
  }
  over_ = true;
  changed_();
}

void Http2Request::pass_on_reset(const Http2Reset& reset) {
  // Without an error, a client could take the reset for the end of a whole response.
  if (reset.code == std::uint32_t{NGHTTP2_NO_ERROR}) return client_->reset(NGHTTP2_INTERNAL_ERROR);
  if (reset.code) return client_->reset(*reset.code);
  cut_ = !client_->is_closed();
  client_->abandon();
}

Task<> Http2Request::serve() {
  std::optional<Refusal> refusal;
  try {
    co_await pass_on();
  } catch (const Refusal& error) {
    refusal = error;
  } catch (const protocol::HttpError& error) {
    if (response_begun_) throw;
    refusal = reached_server_ ? Refusal(Refusal::Cause::Server,
                                        fmt::format("its answer is unusable: {}", error.what()))
                              : Refusal(Refusal::Cause::Malformed, error.what());
  }
  if (refusal) co_await refuse(*refusal);
}

Task<> Http2Request::pass_on() {
  const Http2Stream::Head head = co_await client_->read_head();
  request_ = request_in(head.fields, head.has_body);
  Exchange& exchange = *exchange_;
  HeldBody body(*client_);
  co_await parts_.rules.prepare(request_, body, exchange, *this);
  if (exchange.answer) {
    co_await discard_rest(*client_);
    const OwnAnswer own = parts_.rules.take_answer(exchange);
    co_return co_await answer(own);
  }
  reached_server_ = true;
  send_request(request_, body.release(), head.has_body);
  protocol::HttpHead response = co_await read_response();
  if (response.status == kUnauthorized && exchange.again) {
    const bool is_renewed = co_await parts_.rules.renew(exchange);
    if (is_renewed) {
      send_request(exchange.again->head, exchange.again->body, head.has_body);
      response = co_await read_response();
    }
  }
  exchange.again.reset();
  co_await return_response(std::move(response));
}

// The body goes on beside the response, as gRPC's streams need.
void Http2Request::send_request(const protocol::HttpHead& request, std::string start_of_body,
                                bool with_body) {
  uploading_ = {};
  sent_ = false;
  server_.emplace(parts_.server).on_reset = [this] { end_upload(); };
  exchange_->entry.result.bytes_sent += request.text().size();
  server_->send_head(fields_of(request), with_body);
  uploading_ = send_body(std::move(start_of_body));
  uploading_.start();
}

Task<> Http2Request::send_body(std::string bytes) {
  protocol::wire::Result& result = exchange_->entry.result;
  try {
    while (true) {
      bytes += client_->take();
      result.bytes_sent += bytes.size();
      if (client_->is_whole()) break;
      co_await server_->write(std::move(bytes));
      bytes.clear();
      co_await client_->await_more();
    }
    check_request_trailers(client_->trailers());
    co_await server_->finish(std::move(bytes), client_->trailers());
  } catch (const Http2Reset&) {
    bytes.clear();  // the server may have answered first, and the other task sees how it ended
  } catch (const std::exception& error) {
    result.allowed = false;
    result.reason = excerpt(error.what());
    server_->reset(NGHTTP2_PROTOCOL_ERROR);
  }
  end_upload();
}

void Http2Request::end_upload() {
  sent_ = true;
  upload_ended_.notify();
  changed_();
}

Task<protocol::HttpHead> Http2Request::read_response() {
  while (true) {
    protocol::HttpHead head = co_await read_response_head(*server_);
    parts_.rules.check_response(head, *exchange_);
    if (head.status >= 200) co_return head;
    ScrubbedResponse interim(head, *server_, parts_.rules.hidden_in(head, *exchange_));
    co_await interim.open();
    client_->send_interim(fields_of(interim.head()));
  }
}

Task<> Http2Request::return_response(protocol::HttpHead head) {
  // These state the length of a body that they do not have.
  if (request_.method == "HEAD" || head.status == 304) {
    head.body = protocol::HttpHead::Body::Sized;
    head.body_size = 0;
  }
  const bool with_body = has_body(head) || !server_->is_whole() || !server_->trailers().empty();
  std::uint64_t& received = exchange_->entry.result.bytes_received;
  ScrubbedResponse response(head, *server_, parts_.rules.hidden_in(head, *exchange_));
  co_await response.open();
  response_begun_ = true;
  client_->send_head(fields_of(response.head()), with_body);
  while (true) {
    std::string bytes = response.take();
    received += bytes.size();
    if (response.is_whole()) {
      co_await client_->finish(std::move(bytes), response.trailers());
      break;
    }
    co_await client_->write(std::move(bytes));
    co_await response.await_more();
  }
  // A server that has answered may still want the rest of the request.
  while (!sent_) co_await upload_ended_.wait();
}

Task<> Http2Request::answer(const OwnAnswer& own) {
  uploading_ = {};
  exchange_.reset();  // logged first: once it has the answer, the command may end
  response_begun_ = true;
  const bool with_body = request_.method != "HEAD";
  client_->send_head(own_response_fields(own.status, own.content_type, own.body.size()), with_body);
  std::string body = with_body ? own.body : "";
  co_await client_->finish(std::move(body));
}

Task<> Http2Request::refuse(const Refusal& refusal) {
  uploading_ = {};
  server_.reset();
  if (refusal.cause == Refusal::Cause::Server) {
    exchange_->entry.result.reason = refusal.reason;
  } else {
    parts_.rules.note_refusal(*exchange_, refusal);
  }
  const OwnAnswer own{refusal.http_status(), "text/plain; charset=utf-8",
                      parts_.connection.explanation_of(refusal)};
  if (!is_grpc(request_)) co_return co_await answer(own);
  exchange_.reset();
  client_->send_head(grpc_failure_fields(own.status, own.body), false);
  co_await client_->finish();
}

Task<> Http2Request::invite_body(const protocol::HttpHead& /*request*/) {
  client_->send_interim({{":status", "100"}});
  co_return;
}

Task<WholeResponse> Http2Request::ask(protocol::HttpHead request, std::string body,
                                      std::size_t limit) {
  Exchange exchange;
  co_await parts_.rules.prepare_own(request, body, exchange);
  exchange.entry.result.bytes_sent = request.text().size() + body.size();
  Http2Stream server(parts_.server);
  server.send_head(fields_of(request), !body.empty());
  server.end_with(std::move(body), {});
  WholeResponse response;
  try {
    while (response.head.status < 200) response.head = co_await read_response_head(server);
    parts_.rules.check_response(response.head, exchange);
    HeldBody held(server);
    co_await held.read_whole(limit);
    response.body = held.release();
  } catch (const protocol::HttpError& error) {
    throw Refusal(Refusal::Cause::Server, fmt::format("its answer is unusable: {}", error.what()));
  }
  exchange.entry.result.bytes_received = response.body.size();
  co_return response;
}

}  // namespace corral::network
