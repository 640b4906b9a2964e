// What a client says to a proxy: SOCKS5, and HTTP with its credentials and its replies.

#include <algorithm>
#include <array>

#include "protocol/aws_signature.h"
#include "protocol/credentials.h"
#include "protocol/encoding.h"
#include "protocol/frame_scrubber.h"
#include "protocol/http.h"
#include "protocol/opening.h"
#include "protocol/scrubber.h"
#include "target.h"

namespace corral::fuzz {
namespace {

bool check_socks(std::string_view bytes, protocol::SocksMessage (*read)(std::string_view)) {
  const protocol::SocksMessage whole = read(bytes);
  const auto is_same = [&](const protocol::SocksMessage& other) {
    return other.parsed == whole.parsed && other.size == whole.size &&
           other.target == whole.target && other.password == whole.password;
  };
  for (const std::string& start : arrivals_of(bytes)) {
    const protocol::SocksMessage early = read(start);
    expect(early.parsed == protocol::Parsed::Partly || is_same(early),
           "later bytes do not change a verdict");
  }
  if (whole.parsed != protocol::Parsed::Whole) return false;
  expect(whole.size <= bytes.size() && is_same(read(bytes.substr(0, whole.size))) &&
             read(bytes.substr(0, whole.size - 1)).parsed == protocol::Parsed::Partly,
         "the size is exact");
  expect(
      whole.target.host.empty() || protocol::HostPort::parse(whole.target.text()) == whole.target,
      "the target is canonical");
  return true;
}

bool check_socks_greeting(std::string_view bytes) {
  return check_socks(bytes,
                     [](std::string_view each) { return protocol::read_socks_greeting(each); });
}

bool check_socks_login(std::string_view bytes) {
  return check_socks(bytes, protocol::read_socks_login);
}

bool check_socks_request(std::string_view bytes) {
  return check_socks(bytes, protocol::read_socks_request);
}

struct HttpReading {
  std::string head;
  std::string content;
  std::size_t size = 0;
  std::size_t trailers = 0;
  bool ended = false;

  bool operator==(const HttpReading&) const = default;
};

void read_chunks(protocol::HttpReader& reader, std::string_view start, HttpReading& reading) {
  while (!reader.done()) {
    const protocol::HttpReader::Piece piece = reader.read_chunked(start.substr(reading.size));
    if (piece.size == 0) return;
    reading.size += piece.size;
    reading.content += piece.content;
  }
}

// Nothing if it is refused.
std::optional<HttpReading> read_http(protocol::HttpReader::Kind kind,
                                     const std::vector<std::string>& starts) {
  protocol::HttpReader reader(kind);
  HttpReading reading;
  try {
    for (const std::string& start : starts) {
      if (reading.size == 0) reading.size = reader.read_head(start);
      if (reading.size == 0) continue;
      reading.head = reader.head().text();
      if (reader.head().body == protocol::HttpHead::Body::Chunked)
        read_chunks(reader, start, reading);
    }
  } catch (const protocol::HttpError&) {
    return std::nullopt;
  }
  reading.ended = reader.done();
  reading.trailers = reader.trailers().size();
  return reading;
}

bool has_only_crlf(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if ((text[at] == '\r') != text.substr(at + 1).starts_with('\n')) return false;
  }
  return !text.starts_with('\n') && !contains(text, "\0"s);
}

bool check_http(std::string_view bytes, protocol::HttpReader::Kind kind) {
  const std::optional<HttpReading> whole = read_http(kind, {std::string(bytes)});
  expect(whole == read_http(kind, arrivals_of(bytes)), "the cuts between reads do not matter");
  if (!whole || whole->size == 0) return false;
  expect(bytes.starts_with(whole->head), "the head goes on as it came");
  expect(has_only_crlf(whole->head), "every server sees the same lines");
  return true;
}

bool check_http_request(std::string_view bytes) {
  return check_http(bytes, protocol::HttpReader::Kind::Request);
}

bool check_http_response(std::string_view bytes) {
  check_http(bytes, protocol::HttpReader::Kind::ResponseWithoutBody);
  return check_http(bytes, protocol::HttpReader::Kind::Response);
}

constexpr const char* kSecret = "the-real-value-of-it";

bool check_aws_signature(std::string_view bytes) {
  protocol::HttpReader reader(protocol::HttpReader::Kind::Request);
  try {
    if (reader.read_head(bytes) == 0) return false;
  } catch (const protocol::HttpError&) {
    return false;
  }
  const protocol::AwsCanonicalRequest canonical =
      protocol::aws_canonical_request(reader.head(), "hash");
  const std::string& names = canonical.signed_headers;
  const auto headers = names.empty() ? 0 : std::ranges::count(names, ';') + 1;
  expect(std::ranges::count(canonical.text, '\n') == 5 + headers, "nothing adds a line to it");
  const std::optional<protocol::AwsCredential> credential =
      protocol::AwsCredential::of(reader.head());
  expect(!credential || std::ranges::count(credential->scope(), '/') == 3,
         "a scope has four parts");
  return credential.has_value();
}

bool check_credentials(std::string_view bytes) {
  protocol::HttpReader reader(protocol::HttpReader::Kind::Request);
  try {
    if (reader.read_head(bytes) == 0) return false;
  } catch (const protocol::HttpError&) {
    return false;
  }
  protocol::HttpHead head = reader.head();
  std::array<protocol::Swap, 1> swaps = {{{"corral-placeholder", kSecret}}};
  protocol::swap_credentials(head, swaps);
  const std::string sent = head.text();
  expect(swaps[0].used == (sent != reader.head().text()), "only a swap changes the head");
  expect(head.start_line == reader.head().start_line, "no secret goes into the target");
  protocol::HttpReader server(protocol::HttpReader::Kind::Request);
  expect(server.read_head(sent) == sent.size() &&
             std::ranges::equal(server.head().fields, head.fields, {}, &protocol::HttpField::value,
                                &protocol::HttpField::value),
         "the server reads the fields that were judged");
  expect(!swaps[0].used || protocol::Scrubber(protocol::forms_of(kSecret)).scrub(sent) != sent,
         "an echo of the request would be scrubbed");
  return swaps[0].used;
}

// Two secrets, a line each, and then a stream.
bool check_scrubber(std::string_view input) {
  std::vector<std::string> secrets = {std::string(take_line(input)), std::string(take_line(input))};
  std::erase_if(secrets, [](const std::string& secret) {
    return secret.size() < protocol::Scrubber::kShortestSecret || contains(secret, "*");
  });
  protocol::Scrubber scrubber(secrets);
  std::string passed;
  for (const std::string_view piece : pieces_of(input)) passed += scrubber.feed(piece);
  passed += scrubber.flush();
  expect(
      std::ranges::equal(input, passed, [](char in, char out) { return out == in || out == '*'; }),
      "bytes are only ever overwritten");
  for (const std::string& secret : secrets) {
    expect(!contains(passed, secret), "no secret gets through, however it is cut");
  }
  return passed != input;
}

bool check_websocket(std::string_view bytes) {
  protocol::FrameScrubber scrubber(protocol::Scrubber({kSecret}));
  std::string passed;
  for (const std::string_view piece : pieces_of(bytes)) passed += scrubber.feed(piece);
  expect(std::ranges::equal(bytes.substr(0, passed.size()), passed,
                            [](char in, char out) { return out == in || out == '*'; }),
         "bytes keep their places, and are only ever overwritten");
  return passed.size() == bytes.size();
}

Target socks_target() {
  const std::string chunks =
      "Transfer-Encoding: chunked\r\n\r\n3;a=\"b\"\r\nabc\r\n0\r\nT: 1\r\n\r\n";
  const std::string get = "GET /?a=1 HTTP/1.1\r\nHost: a.test\r\n";
  return {
      {{'g', check_socks_greeting, {"\5\2\2\0"s}},
       {'l', check_socks_login, {"\1\4user\6secret"}},
       {'r',
        check_socks_request,
        {"\5\1\0\3\6a.test\1\xbb"s, "\5\1\0\1\12\0\0\1\0\x50"s,
         "\5\1\0\4"s + std::string(16, '\x20') + "\1\xbb"}},
       {'Q',
        check_http_request,
        {"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\n", "PUT / HTTP/1.1\r\n" + chunks,
         get + "Content-Length: 2\r\n\r\nab"}},
       {'R', check_http_response, {"HTTP/1.1 200 OK\r\n" + chunks, "HTTP/1.1 204\r\n\r\n"}},
       {'c',
        check_credentials,
        {get + "X-Api-Key: corral-placeholder\r\n\r\n",
         get + "Authorization: Basic " + protocol::to_base64("me:corral-placeholder") +
             "\r\n\r\n"}},
       {'a',
        check_aws_signature,
        {get + "X-Amz-Date: 1\r\nAuthorization: AWS4-HMAC-SHA256 Credential=a/b/c/d/e,\r\n\r\n"}},
       {'s', check_scrubber, {"secret-one\nsecret-one-more\na secret-one-more, secret-one"}},
       {'w',
        check_websocket,
        {"\x81\2hi\x82\xfe\0\1mask."s, "\1\10the-real\x89\0\x80\14-value-of-it"s}}},
      {"\r\n", "Content-Length: ", "Transfer-Encoding: ", "chunked", " HTTP/1.0", "0\r\n\r\n",
       "Connection: ", "Upgrade", "Bearer ", "corral-placeholder", "-token: ", "-meta-",
       "?api_key=", "googleapis.", "Sec-WebSocket-Protocol: ", "ffffffffffffffff", "::ffff:"}};
}

const bool kHasSocks = add_target("socks", socks_target);

}  // namespace
}  // namespace corral::fuzz
