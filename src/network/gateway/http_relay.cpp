#include "network/gateway/http_relay.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "network/gateway/exchange.h"
#include "network/gateway/http_io.h"

namespace corral::network {
namespace {

using Cause = Refusal::Cause;

constexpr std::size_t kMaxPipelined = 64;

// Adds what passes through a stream during its life to a total, however that ends.
class Meter {
 public:
  Meter(const Stream& stream, std::uint64_t& total)
      : stream_(stream), total_(total), start_(stream.bytes_written()) {}
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { total_ += stream_.bytes_written() - start_; }

 private:
  const Stream& stream_;
  std::uint64_t& total_;
  std::uint64_t start_;
};

class HttpRelay final : Transport {
 public:
  HttpRelay(Connection& connection, std::size_t already_sent)
      : connection_(connection),
        order_(connection.order),
        client_(connection.client),
        server_(connection.server),
        already_sent_(already_sent),
        rules_(connection) {}

  Task<> send_requests() {
    for (bool more = true; more && !upgraded_;) {
      while (awaited_.size() >= kMaxPipelined) co_await progress_.wait();
      const std::uint64_t before = client_.bytes_consumed();
      more = co_await await_message(client_);
      already_sent_ -= std::min<std::size_t>(already_sent_, client_.bytes_consumed() - before);
      co_await forgo_replay();
      if (more) more = co_await send_request();
    }
    if (refused_) co_return;
    if (upgraded_) co_await client_.copy_to(server_, Stream::kUntilEnd);
    co_await server_.end_writing(client_.ended_cleanly());
  }

  Task<> return_responses() {
    std::string apology;
    try {
      for (bool more = true; more && !upgraded_;) {
        more = co_await await_message(server_);
        if (more) more = co_await return_response();
      }
    } catch (const protocol::HttpError& error) {
      const Refusal refusal(Cause::Server, fmt::format("its answer is unusable: {}", error.what()));
      if (response_begun_) throw Refusal(refusal);
      awaited_.front()->entry.result.reason = refusal.reason;
      apology = connection_.response_for(refusal);
    }
    if (refused_ && awaited_.empty()) co_return;
    if (upgraded_) co_await return_upgraded();
    co_await client_.write(apology);
    co_await client_.end_writing(server_.ended_cleanly());
    if (!upgraded_) connection_.end_soon();
  }

 private:
  // Once the client has moved on, a repeated request would come out of order.
  Task<> forgo_replay() {
    while (replaying_) co_await progress_.wait();
    if (!awaited_.empty()) awaited_.back()->again.reset();
  }

  // False if there are to be no more.
  Task<bool> send_request() {
    auto exchange = std::make_shared<Exchange>();
    protocol::HttpReader reader(protocol::HttpReader::Kind::Request);
    Http1Body source(client_, reader, true);
    HeldBody body(source);
    std::optional<Refusal> refusal;
    try {
      const std::size_t size = co_await read_request_head(connection_, reader);
      client_.consume(size);
      if (is_for_another_host(reader.head())) co_return false;
      exchange->may_replay = awaited_.empty();
      co_await rules_.prepare(reader.head(), body, *exchange, *this);
    } catch (const protocol::HttpError& error) {
      refusal.emplace(Cause::Malformed, error.what());
    } catch (const Refusal& error) {
      refusal = error;
    }
    if (refusal) {
      rules_.note_refusal(*exchange, *refusal);
      exchange.reset();
      co_await refuse(connection_.response_for(*refusal, reader.head().method != "HEAD"));
      co_return false;
    }
    if (exchange->answer) {
      source.stop_keeping();
      co_await discard_rest(source);
      co_await give_answer(std::move(exchange));
      if (reader.head().is_last()) co_await refuse("");
      co_return !refused_;
    }
    awaited_.push_back(exchange);
    co_await send_message(reader, source.as_it_came(body.release()), *exchange);
    if (exchange->again) exchange->again->is_sent = true;
    const bool asks_upgrade = exchange->asks_upgrade;
    exchange.reset();
    // What follows is HTTP only if the server declines.
    while (asks_upgrade && !awaited_.empty()) co_await progress_.wait();
    co_return true;
  }

  Task<> send_message(protocol::HttpReader& reader, std::string start_of_body, Exchange& exchange) {
    const Meter meter(server_, exchange.entry.result.bytes_sent);
    std::string head = reader.head().text().substr(std::exchange(already_sent_, 0));
    head += std::exchange(start_of_body, {});
    try {
      co_await forward_message(std::move(head), reader, client_, server_);
    } catch (const protocol::HttpError& error) {
      exchange.entry.result.allowed = false;
      exchange.entry.result.reason = error.what();
      throw Refusal(Cause::Malformed, error.what());
    }
  }

  Task<> await_responses() {
    while (!awaited_.empty()) co_await progress_.wait();
  }

  Task<> give_answer(std::shared_ptr<Exchange> exchange) {
    const OwnAnswer answer = rules_.take_answer(*exchange);
    std::string bytes =
        protocol::own_response_head(answer.status, answer.content_type, answer.body.size());
    if (exchange->entry.method != "HEAD") bytes += answer.body;
    exchange.reset();  // logged first: once it has the answer, the command may end
    co_await await_responses();
    co_await client_.write(bytes);
  }

  Task<> refuse(std::string response) {
    refused_ = true;
    co_await await_responses();
    co_await connection_.say_farewell(std::move(response));
  }

  // A proxy's client reuses its connection for any host, and opens a new one if this one closes.
  [[nodiscard]] bool is_for_another_host(const protocol::HttpHead& request) const {
    if (!connection_.client_uses_proxy || server_.bytes_read() == 0) return false;
    const std::optional<protocol::RequestTarget> target =
        protocol::RequestTarget::parse(request.target);
    return target && target->authority &&
           *target->authority != protocol::HostPort{order_.host, order_.port};
  }

  // After a 401. True if the request has gone out again with a new token.
  Task<bool> replay(protocol::HttpReader& rejection, Exchange& exchange, KeptRequest& request) {
    const bool is_renewed = co_await rules_.renew(exchange);
    if (!is_renewed || !stays_open(rejection.head(), server_)) co_return false;
    Http1Body body(server_, rejection);
    co_await discard_rest(body);
    const std::string bytes = request.head.text() + request.body;
    exchange.entry.result.bytes_sent += bytes.size();
    co_await server_.write(bytes);
    co_return true;
  }

  Task<bool> replay_if_rejected(protocol::HttpReader& response, Exchange& exchange) {
    const int status = response.head().status;
    replaying_ = status == kUnauthorized && exchange.again && exchange.again->is_sent;
    bool replayed = false;
    if (replaying_) replayed = co_await replay(response, exchange, *exchange.again);
    if (status >= 200) exchange.again.reset();
    if (std::exchange(replaying_, false)) progress_.notify();
    co_return replayed;
  }

  Task<> invite_body(const protocol::HttpHead& request) override {
    co_await await_responses();
    if (!request.is_http_1_0()) co_await client_.write("HTTP/1.1 100 Continue\r\n\r\n");
  }

  Task<WholeResponse> ask(protocol::HttpHead request, std::string body,
                          std::size_t limit) override {
    const auto exchange = std::make_shared<Exchange>();
    exchange->most_kept = limit;
    co_await rules_.prepare_own(request, body, *exchange);
    awaited_.push_back(exchange);
    body.insert(0, request.text());
    exchange->entry.result.bytes_sent = body.size();
    co_await server_.write(body);
    co_await await_responses();
    co_return std::move(exchange->kept).value_or(WholeResponse{});
  }

  // False when the server has no more to say.
  Task<bool> return_response() {
    response_begun_ = false;
    if (awaited_.empty()) co_return false;  // such as a notice that it has waited too long
    Exchange& exchange = *awaited_.front();
    using Kind = protocol::HttpReader::Kind;
    protocol::HttpReader reader(exchange.entry.method == "HEAD" ? Kind::ResponseWithoutBody
                                                                : Kind::Response);
    const std::size_t size = co_await read_head(server_, reader);
    server_.consume(size);
    const protocol::HttpHead& response = reader.head();
    rules_.check_response(response, exchange);
    if (exchange.again) {
      const bool replayed = co_await replay_if_rejected(reader, exchange);
      if (replayed) co_return true;
    }
    bool stays_framed = true;
    if (exchange.most_kept == 0) {
      stays_framed = co_await return_message(reader, exchange);
    } else {
      co_await keep_message(reader, exchange);
    }
    upgraded_ = response.status == kSwitchingProtocols;
    if (response.status >= 200 || upgraded_) {
      awaited_.pop_front();
      progress_.notify();
    }
    if (!stays_framed) co_return false;
    // HTTP/1.0 has no chunks, so there is no telling where a next response would begin.
    co_return response.body == protocol::HttpHead::Body::Sized ||
        (response.body == protocol::HttpHead::Body::Chunked && !response.is_http_1_0());
  }

  // False if only the connection's end can tell the client where the body ends.
  Task<bool> return_message(protocol::HttpReader& reader, Exchange& exchange) {
    const Meter meter(client_, exchange.entry.result.bytes_received);
    const Hidden hidden = rules_.hidden_in(reader.head(), exchange);
    if (hidden.texts.empty()) {
      response_begun_ = true;
      co_await forward_message(reader.head().text(), reader, server_, client_);
      co_return true;
    }
    Http1Body body(server_, reader);
    ScrubbedResponse response(reader.head(), body, hidden);
    co_await response.open();
    protocol::HttpHead& head = response.head();
    if (response.was_decoded() && (exchange.is_http_1_0 || head.is_http_1_0())) {
      head.body = protocol::HttpHead::Body::UntilClose;
      head.remove("transfer-encoding");
      head.set("connection", "close");
    } else if (response.was_decoded()) {
      head.set("transfer-encoding", "chunked");
    }
    response_begun_ = true;
    co_await forward_scrubbed(response, client_);
    co_return head.body != protocol::HttpHead::Body::UntilClose;
  }

  Task<> keep_message(protocol::HttpReader& reader, Exchange& exchange) {
    Http1Body source(server_, reader);
    HeldBody body(source);
    co_await body.read_whole(exchange.most_kept);
    exchange.entry.result.bytes_received = body.content().size();
    exchange.kept = WholeResponse{reader.head(), body.content()};
  }

  Task<> return_upgraded() {
    protocol::Scrubber scrubber(rules_.hidden_texts());
    if (scrubber.empty() || order_.placeholders.empty()) {
      co_await server_.copy_to(client_, Stream::kUntilEnd);
    } else {
      protocol::FrameScrubber frames(std::move(scrubber));
      co_await forward_scrubbed_frames(frames, server_, client_);
    }
  }

  Connection& connection_;
  const protocol::wire::Carry& order_;
  Stream& client_;
  Stream& server_;
  std::size_t already_sent_;
  ExchangeRules rules_;
  std::list<std::shared_ptr<Exchange>> awaited_;
  Signal progress_;
  bool response_begun_ = false;
  bool replaying_ = false;
  bool upgraded_ = false;
  bool refused_ = false;
};

Task<> download_http(std::shared_ptr<HttpRelay> relay) {
  co_await relay->return_responses();
}

}  // namespace

Task<> relay_http(Connection& connection, std::size_t already_sent) {
  const auto relay = std::make_shared<HttpRelay>(connection, already_sent);
  connection.start_download(download_http(relay));
  co_await relay->send_requests();
}

}  // namespace corral::network
