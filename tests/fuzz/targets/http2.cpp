// HTTP/2 as the gateway reads it from a client and from a server, and the codings of a body.

#include <sys/socket.h>

#include <algorithm>
#include <list>

#include "base/stream_pair.h"
#include "network/gateway/decompress.h"
#include "network/gateway/http2/session.h"
#include "protocol/token_scrubber.h"
#include "target.h"

namespace corral::fuzz {
namespace {

using network::Task;

constexpr std::size_t kMostDecodedBytes = 1 << 20;

void check_fields_go_on(const protocol::HttpHead& head) {
  for (const protocol::HttpField& field : network::fields_of(head)) {
    expect((field.name + field.value).find_first_of("\0\r\n"s) == std::string::npos,
           "no field can add a line at a server that speaks HTTP/1 behind it");
  }
}

// One side of the gateway, with a peer that has said all that it will.
class Http2Trial {
 public:
  Http2Trial(std::string_view bytes, bool serves_client) {
    auto [ours, theirs] = make_stream_pair();
    set_nonblocking(ours.get(), true);
    write_all(theirs.get(), bytes);
    shutdown(theirs.get(), SHUT_WR);
    peer_ = std::move(theirs);
    stream_.attach(std::move(ours));
    network::Http2Session::Events events;
    if (serves_client) events.request_begun = [this](auto stream) { begin(std::move(stream)); };
    session_.emplace(stream_, events);
    if (!serves_client) {
      auto request = std::make_unique<network::Http2Stream>(*session_);
      request->send_head(
          {{":method", "GET"}, {":scheme", "https"}, {":path", "/"}, {":authority", "a"}}, false);
      begin(std::move(request));
    }
    tasks_.emplace_back(receive()).start();
    network::run_reactor();
    expect(open_tasks_ == 0, "nothing waits on after the peer has gone");
  }

  [[nodiscard]] bool has_whole_message() const { return has_whole_message_; }

 private:
  void begin(std::unique_ptr<network::Http2Stream> stream) {
    tasks_.emplace_back(read_message(std::move(stream))).start();
  }

  Task<> receive() {
    ++open_tasks_;
    try {
      co_await network::yield();  // until the request has been sent
      co_await session_.value().receive();
    } catch (const std::exception& error) {
      expect_refusal(error);
    }
    --open_tasks_;
  }

  Task<> read_message(std::unique_ptr<network::Http2Stream> stream) {
    ++open_tasks_;
    try {
      const network::Http2Stream::Head first = co_await stream->read_head();
      const bool is_request = session_.value().serves_client();
      const protocol::HttpHead head =
          (is_request ? network::request_in : network::response_in)(first.fields, first.has_body);
      check_fields_go_on(head);
      for (stream->take(); !stream->is_whole(); stream->take()) co_await stream->await_more();
      has_whole_message_ = true;
      if (is_request) {
        stream->send_head(network::own_response_fields(200, "text/plain", 1), true);
        co_await stream->finish("a");
      }
    } catch (const std::exception& error) {
      expect_refusal(error);
    }
    --open_tasks_;
  }

  static void expect_refusal(const std::exception& error) {
    expect(dynamic_cast<const protocol::HttpError*>(&error) != nullptr ||
               dynamic_cast<const network::Http2Reset*>(&error) != nullptr ||
               dynamic_cast<const network::Broken*>(&error) != nullptr,
           std::string("only a refusal is thrown, not: ") + error.what());
  }

  Fd peer_;
  network::Stream stream_;
  std::optional<network::Http2Session> session_;
  std::list<Task<>> tasks_;
  int open_tasks_ = 0;
  bool has_whole_message_ = false;
};

// A peer's first frame must be its settings.
const std::string kNoSettings = "\0\0\0\4\0\0\0\0\0"s;

bool check_http2_client(std::string_view bytes) {
  const std::string opening = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + kNoSettings;
  return Http2Trial(opening + std::string(bytes), true).has_whole_message();
}

bool check_http2_server(std::string_view bytes) {
  return Http2Trial(kNoSettings + std::string(bytes), false).has_whole_message();
}

// Nothing if it is damaged, cut short or too large.
std::optional<std::string> decoded_from(std::string_view coding, bool is_grpc,
                                        const std::vector<std::string_view>& pieces) try {
  const auto decoder =
      is_grpc ? network::grpc_decompressor_for(coding) : network::decompressor_for(coding);
  if (!decoder) return std::nullopt;
  std::string text;
  for (std::string_view piece : pieces) {
    for (std::string more; !(more = decoder->next(piece)).empty(); text += more) {
      if (text.size() > kMostDecodedBytes) return std::nullopt;
    }
  }
  return decoder->is_complete() ? std::optional(text) : std::nullopt;
} catch (const protocol::HttpError&) {
  return std::nullopt;
}

template <bool kIsGrpc>
bool check_coded_body(std::string_view input) {
  const std::string_view coding = take_line(input);
  const std::optional<std::string> whole = decoded_from(coding, kIsGrpc, {input});
  const std::optional<std::string> cut = decoded_from(coding, kIsGrpc, pieces_of(input));
  expect(!whole || !cut || whole == cut, "the cuts between reads do not change the text");
  return whole && cut;
}

bool check_token_scrubber(std::string_view json) {
  const std::string whole = protocol::TokenScrubber().feed(std::string(json));
  protocol::TokenScrubber scrubber;
  std::string cut;
  for (const std::string_view piece : pieces_of(json)) cut += scrubber.feed(std::string(piece));
  expect(whole == cut && whole.size() == json.size(), "no cut lets a token through");
  return whole != json;
}

Target http2_target() {
  const std::string data = "\0\0\1\0\1\0\0\0\1z"s;
  const std::string deflated = "\x78\x9c\x4b\4\0\0\x62\0\x62"s;
  return {
      {{'c',
        check_http2_client,
        {"\0\0\6\1\5\0\0\0\1\x82\x87\x84\1\1z"s,
         "\0\0\13\1\4\0\0\0\1\x83\x87\x84\1\1z\0\1y\1x"s + data}},
       {'s', check_http2_server, {"\0\0\1\1\5\0\0\0\1\x88"s, "\0\0\1\1\4\0\0\0\1\x88"s + data}},
       {'z',
        check_coded_body<false>,
        {"deflate\n" + deflated,
         "gzip\n\x1f\x8b\x08\0\0\0\0\0\0\3\x4b\4\0\x43\xbe\xb7\xe8\1\0\0\0"s, "br\n\x0b\0\x80z\3"s,
         "zstd\n\x28\xb5\x2f\xfd\x20\1\x09\0\0z"s}},
       {'g', check_coded_body<true>, {"deflate\n\0\0\0\0\1z\1\0\0\0\x09"s + deflated}},
       {'t', check_token_scrubber, {R"({"temp_clone_token":"a","download_url":"b?token=c"})"}}},
      {data, kNoSettings, "\0\0\4\3\0\0\0\0\1\0\0\0\x08"s, "\0\0\x08\7\0\0\0\0\0"s,
       "\0\0\4\x08\0\0\0\0\1"s, "\0\0\x08\6\0\0\0\0\0"s, "\0\4host"s, "\x5c\1"s, "\x08\003100"s}};
}

const bool kHasHttp2 = add_target("http2", http2_target);

}  // namespace
}  // namespace corral::fuzz
