#include "protocol/http.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>

#include "base/text.h"

namespace corral::protocol {
namespace {

namespace beast = boost::beast;

constexpr std::string_view kLineEnd = "\r\n";
constexpr std::size_t kMaxFields = 512;
constexpr std::size_t kMaxFramingBytes = 16384;  // a chunk's size line, or the trailers

std::string_view plain(beast::string_view text) {
  return {text.data(), text.size()};
}

// Whole lines only, each ended by CRLF and none folded onto the one before.
void check_lines(std::string_view text) {
  for (std::size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos; ++at) {
    if (at == 0 || text[at - 1] != '\r') throw HttpError("a line ends without CR");
    if (text.substr(at + 1).starts_with(' ') || text.substr(at + 1).starts_with('\t')) {
      throw HttpError("a header is folded over two lines");
    }
  }
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find(kLineEnd));
  text.remove_prefix(std::min(line.size() + kLineEnd.size(), text.size()));
  return line;
}

// A newer Beast reports trailers through this function, and an older one as it does headers. So it
// cannot be marked as overriding.
template <bool kIsRequest>
class TrailersAsFields : public beast::http::basic_parser<kIsRequest> {
  // NOLINTNEXTLINE(modernize-use-override)
  virtual void on_trailer_field_impl(beast::http::field field, beast::string_view name,
                                     beast::string_view value, beast::error_code& code) {
    this->on_field_impl(field, name, value, code);
  }
};

}  // namespace

class HttpReader::Parser {
 public:
  virtual ~Parser() = default;
  virtual std::size_t feed(std::string_view bytes) = 0;
  [[nodiscard]] virtual bool has_ended() const = 0;
};

template <bool kIsRequest>
class HttpReader::BeastParser final : public Parser, TrailersAsFields<kIsRequest> {
 public:
  BeastParser(HttpReader& reader, bool without_body) : reader_(reader) {
    this->header_limit(kMaxHeadBytes);
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
    this->skip(without_body);
  }

  std::size_t feed(std::string_view bytes) override {
    Code code;
    const std::size_t used = this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), code);
    if (code && code != beast::http::error::need_more) throw HttpError(code.message());
    return used;
  }

  [[nodiscard]] bool has_ended() const override { return this->is_done(); }

 private:
  using Code = beast::error_code;
  using Text = beast::string_view;

  void on_request_impl(beast::http::verb, Text method, Text target, int, Code&) override {
    reader_.head_.method = plain(method);
    reader_.head_.target = plain(target);
  }
  void on_response_impl(int status, Text, int, Code&) override {
    if (status < 100) throw HttpError("its status is under 100");
    reader_.head_.status = status;
  }
  void on_field_impl(beast::http::field, Text name, Text value, Code&) override {
    auto& fields = this->is_header_done() ? reader_.trailers_ : reader_.head_.fields;
    if (fields.size() == kMaxFields) throw HttpError("it has over 512 headers");
    fields.push_back({lowercase(plain(name)), std::string(plain(value))});
  }
  void on_header_impl(Code&) override {
    HttpHead& head = reader_.head_;
    if (this->is_done()) return;
    head.body = this->chunked()    ? HttpHead::Body::Chunked
                : this->need_eof() ? HttpHead::Body::UntilClose
                                   : HttpHead::Body::Sized;
    head.body_size = this->content_length().value_or(0);
  }
  void on_chunk_header_impl(std::uint64_t size, Text, Code&) override {
    reader_.chunk_left_ = size;
  }
  std::size_t on_chunk_body_impl(std::uint64_t, Text body, Code&) override { return body.size(); }
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Code&) override {}
  std::size_t on_body_impl(Text body, Code&) override { return body.size(); }
  void on_finish_impl(Code&) override {}

  HttpReader& reader_;
};

HttpReader::HttpReader(Kind kind) {
  if (kind == Kind::Request) {
    parser_ = std::make_unique<BeastParser<true>>(*this, false);
  } else {
    parser_ = std::make_unique<BeastParser<false>>(*this, kind == Kind::ResponseWithoutBody);
  }
}

HttpReader::~HttpReader() = default;

bool HttpReader::done() const {
  return parser_->has_ended();
}

std::size_t HttpReader::find_head_end(std::string_view bytes) {
  bytes = bytes.substr(0, kMaxHeadBytes);
  for (std::size_t at = 0; (at = bytes.find('\n', scanned_)) != std::string_view::npos;) {
    scanned_ = at + 1;
    if (!bytes.substr(0, at).ends_with('\r')) throw HttpError("a line ends without CR");
    if (bytes.substr(0, scanned_).ends_with("\r\n\r\n")) return scanned_;
  }
  scanned_ = bytes.size();
  if (bytes.size() == kMaxHeadBytes) throw HttpError("its headers take over 64 KB");
  return 0;
}

std::size_t HttpReader::read_head(std::string_view bytes) {
  const std::size_t size = find_head_end(bytes);
  if (size == 0) return 0;
  std::string_view text = bytes.substr(0, size);
  check_lines(text);
  // Beast wants the space before a reason phrase even where a server sends none.
  constexpr std::size_t kBareStatusLine = std::string_view("HTTP/1.1 200").size();
  std::string fed(text);
  if (text.starts_with("HTTP/") && text.find('\r') == kBareStatusLine)
    fed.insert(kBareStatusLine, " ");
  if (parser_->feed(fed) != fed.size()) throw HttpError("its headers are malformed");
  head_.start_line = take_line(text);
  for (HttpField& field : head_.fields) field.line = take_line(text);
  if (text != kLineEnd) throw HttpError("its headers are malformed");
  check_framing();
  return size;
}

void HttpReader::check_framing() const {
  const std::string* length = head_.find("content-length");
  const std::string* coding = head_.find("transfer-encoding");
  if (coding != nullptr &&
      (lowercase(*coding) != "chunked" || length != nullptr ||
       head_.count("transfer-encoding") > 1 || head_.start_line.ends_with(" HTTP/1.0"))) {
    throw HttpError("its Transfer-Encoding is ambiguous");
  }
  if (length != nullptr && head_.status == 0 &&
      (head_.count("content-length") > 1 ||
       length->find_first_not_of("0123456789") != std::string::npos)) {
    throw HttpError("its Content-Length is ambiguous");
  }
}

HttpReader::Piece HttpReader::read_chunked(std::string_view bytes) {
  if (bytes.empty()) return {};
  if (chunk_left_ > 0) {
    const std::size_t size = parser_->feed(bytes);
    if ((chunk_left_ -= size) == 0) chunk_end_ = ChunkEnd::Due;
    return {size, bytes.substr(0, size)};
  }
  if (chunk_end_ == ChunkEnd::Due) {
    if (bytes.size() < kLineEnd.size()) return {};
    if (!bytes.starts_with(kLineEnd)) throw HttpError("a chunk is longer than it says");
    chunk_end_ = ChunkEnd::Passed;
    return {kLineEnd.size()};
  }
  // Beast gets a whole size line, or the last one with its trailers, after the passed line end.
  bytes = bytes.substr(0, kMaxFramingBytes);
  const std::size_t after_zeros = std::min(bytes.find_first_not_of('0'), bytes.size());
  const bool is_last = after_zeros > 0 && bytes.find_first_of("\r; \t", after_zeros) == after_zeros;
  const std::string_view ending = is_last ? "\r\n\r\n" : "\n";
  const std::size_t end = bytes.find(ending);
  if (end == std::string_view::npos) {
    if (bytes.size() == kMaxFramingBytes) throw HttpError("a chunk's header takes over 16 KB");
    return {};
  }
  const std::string_view framing = bytes.substr(0, end + ending.size());
  check_lines(framing);
  const std::string text = std::string(chunk_end_ == ChunkEnd::Passed ? kLineEnd : "") += framing;
  std::size_t used = parser_->feed(text);
  // A newer Beast pauses before the trailers.
  if (is_last && !done()) used += parser_->feed(std::string_view(text).substr(used));
  if (used != text.size()) throw HttpError("a chunk's header is malformed");
  return {framing.size()};
}

void HttpField::set_value(std::string_view text) {
  value = text;
  line = fmt::format("{}: {}", line.empty() ? name : line.substr(0, name.size()), value);
}

const std::string* HttpHead::find(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &HttpField::name);
  return found == fields.end() ? nullptr : &found->value;
}

std::size_t HttpHead::count(std::string_view name) const {
  return std::ranges::count(fields, name, &HttpField::name);
}

std::vector<std::string> HttpHead::connection_options() const {
  std::vector<std::string> options;
  for (const HttpField& field : fields) {
    if (field.name != "connection") continue;
    for (const std::string_view option : split(field.value, ',')) {
      options.push_back(lowercase(trim(option)));
    }
  }
  return options;
}

bool HttpHead::is_http_1_0() const {
  return status == 0 ? start_line.ends_with(" HTTP/1.0") : start_line.starts_with("HTTP/1.0");
}

bool HttpHead::is_last() const {
  return is_http_1_0() || body == Body::UntilClose ||
         std::ranges::count(connection_options(), "close") > 0;
}

void HttpHead::remove(std::string_view name) {
  std::erase_if(fields, [&](const HttpField& field) { return field.name == name; });
}

void HttpHead::set(std::string_view name, std::string_view value) {
  remove(name);
  fields.push_back({std::string(name)});
  fields.back().set_value(value);
}

void HttpHead::set_target(std::string_view text) {
  start_line.replace(method.size() + 1, target.size(), text);
  target = text;
}

std::string HttpHead::text() const {
  std::string all = start_line;
  for (const HttpField& field : fields) all.append(kLineEnd).append(field.line);
  return all.append(kLineEnd).append(kLineEnd);
}

std::string own_response_head(int status, std::string_view content_type, std::size_t body_size) {
  const auto phrase = beast::http::obsolete_reason(static_cast<beast::http::status>(status));
  return fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n\r\n", status,
                     plain(phrase), content_type, body_size);
}

std::string own_response(int status, std::string_view text, bool with_body) {
  const auto phrase = beast::http::obsolete_reason(static_cast<beast::http::status>(status));
  return fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n"
      "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n{}",
      status, plain(phrase), text.size(), with_body ? text : "");
}

}  // namespace corral::protocol
