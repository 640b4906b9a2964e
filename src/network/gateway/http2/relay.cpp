#include "network/gateway/http2/relay.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <list>

#include "network/gateway/http2/request.h"

namespace corral::network {
namespace {

// For all connections together. One more is refused in a way that lets the client try again.
constexpr std::size_t kMaxRequestsOfAll = 4096;

std::size_t& requests_of_all() {
  static std::size_t total = 0;
  return total;
}

class Http2Relay {
 public:
  explicit Http2Relay(Connection& connection)
      : connection_(connection),
        rules_(connection),
        client_(connection.client,
                {.request_begun = [this](auto stream) { begin(std::move(stream)); }}),
        server_(connection.server, {.going_away = [this] { client_.go_away(); }}),
        sweeping_(sweep()) {
    sweeping_.start();
  }
  Http2Relay(const Http2Relay&) = delete;
  Http2Relay& operator=(const Http2Relay&) = delete;
  ~Http2Relay() { requests_of_all() -= requests_.size(); }

  Task<> serve_client() {
    try {
      co_await client_.receive();
    } catch (const protocol::HttpError& error) {
      throw Refusal(Refusal::Cause::Malformed, error.what());
    }
    while (std::ranges::any_of(requests_, &Http2Request::is_still_sending)) co_await swept_.wait();
    requests_of_all() -= requests_.size();
    requests_.clear();
    server_.go_away();
    co_await server_.flush();
    connection_.end_soon();
    co_await connection_.server.end_writing(connection_.client.ended_cleanly());
  }

  // Answers that have arrived whole are delivered, however the server's connection ends.
  Task<> serve_server() {
    std::exception_ptr failure;
    try {
      co_await server_.receive();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    client_.go_away();
    while (!requests_.empty()) co_await swept_.wait();
    co_await client_.flush();
    if (failure && cut_) std::rethrow_exception(failure);
    if (cut_) throw connection_.server.broken(Broken::While::Reading);
    connection_.end_soon();
    co_await connection_.client.end_writing(connection_.server.ended_cleanly());
  }

 private:
  void begin(std::unique_ptr<Http2Stream> stream) {
    if (requests_of_all() == kMaxRequestsOfAll) return stream->reset(NGHTTP2_REFUSED_STREAM);
    ++requests_of_all();
    requests_.emplace_back(Http2Request::Parts{connection_, rules_, server_}, std::move(stream))
        .start([this] { changed_.notify(); });
  }

  // A request cannot destroy itself from within its own task, or within a call of nghttp2's.
  Task<> sweep() {
    while (true) {
      co_await changed_.wait();
      cut_ = cut_ || std::ranges::any_of(requests_, &Http2Request::is_cut);
      requests_of_all() -= requests_.remove_if(std::mem_fn(&Http2Request::is_over));
      swept_.notify();
    }
  }

  Connection& connection_;
  ExchangeRules rules_;
  Http2Session client_;
  Http2Session server_;
  Signal changed_;
  Signal swept_;
  bool cut_ = false;
  std::list<Http2Request> requests_;
  Task<> sweeping_;
};

Task<> download_http2(std::shared_ptr<Http2Relay> relay) {
  co_await relay->serve_server();
}

}  // namespace

Task<> relay_http2(Connection& connection) {
  const auto relay = std::make_shared<Http2Relay>(connection);
  connection.start_download(download_http2(relay));
  co_await relay->serve_client();
}

}  // namespace corral::network
