#include "network/gateway/http_io.h"

#include <fmt/format.h>

#include <algorithm>

#include "network/gateway/request_checks.h"

namespace corral::network {
namespace {

using Body = protocol::HttpHead::Body;

std::string as_chunk(const std::string& content) {
  return content.empty() ? "" : fmt::format("{:x}\r\n{}\r\n", content.size(), content);
}

std::string last_chunk(const std::vector<protocol::HttpField>& trailers) {
  std::string bytes = "0\r\n";
  for (const protocol::HttpField& field : trailers)
    bytes += fmt::format("{}: {}\r\n", field.name, field.value);
  return bytes + "\r\n";
}

std::uint64_t size_of_body(const protocol::HttpHead& head) {
  return head.body == Body::Sized ? head.body_size : Stream::kUntilEnd;
}

// Returns how many of the bytes it read, and adds their content to `content` if that is wanted.
std::size_t read_chunks(protocol::HttpReader& reader, std::string_view bytes,
                        std::string* content) {
  std::size_t size = 0;
  while (!reader.done()) {
    const protocol::HttpReader::Piece piece = reader.read_chunked(bytes.substr(size));
    if (piece.size == 0) break;
    size += piece.size;
    if (content != nullptr) *content += piece.content;
  }
  if (reader.head().status == 0) check_request_trailers(reader.trailers());
  return size;
}

}  // namespace

bool Http1Body::is_whole() const {
  if (reader_.head().body == Body::Chunked) return reader_.done();
  return closed_ || taken_ == size_of_body(reader_.head());
}

std::string Http1Body::take() {
  std::string content;
  std::string_view bytes = from_.buffered();
  if (reader_.head().body == Body::Chunked) {
    bytes = bytes.substr(0, read_chunks(reader_, bytes, &content));
    if (keeps_framing_) chunks_ += bytes;
  } else {
    content = bytes = bytes.substr(0, size_of_body(reader_.head()) - taken_);
    taken_ += bytes.size();
  }
  from_.consume(bytes.size());
  return content;
}

Task<> Http1Body::await_more() {
  const bool more = co_await from_.fill();
  if (!more && reader_.head().body != Body::UntilClose) throw from_.broken(Broken::While::Reading);
  closed_ = !more;
}

std::string Http1Body::as_it_came(std::string content) {
  if (reader_.head().body == Body::Chunked) return std::exchange(chunks_, {});
  reader_.head().body_size -= std::exchange(taken_, 0);
  return content;
}

Task<bool> await_message(Stream& from) {
  while (true) {
    const std::string_view bytes = from.buffered();
    from.consume(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
    if (!from.buffered().empty()) co_return true;
    const bool more = co_await from.fill();
    if (!more) co_return false;
  }
}

Task<std::size_t> read_head(Stream& from, protocol::HttpReader& reader) {
  while (true) {
    const std::size_t size = reader.read_head(from.buffered());
    if (size > 0) co_return size;
    co_await from.fill_or_break();
  }
}

Task<std::size_t> read_request_head(Connection& connection, protocol::HttpReader& reader) {
  const std::size_t size = reader.read_head(connection.client.buffered());
  if (size > 0) co_return size;
  const Timer limit =
      connection.deadline(kClientTimeout, Refusal::Cause::Malformed, "a request's headers");
  co_return co_await read_head(connection.client, reader);
}

Task<> forward_message(std::string head, protocol::HttpReader& reader, Stream& from, Stream& to) {
  if (reader.head().body != Body::Chunked) {
    // A short message goes out in one piece, as it came.
    std::uint64_t left = size_of_body(reader.head());
    if (left <= from.buffered().size()) {
      head += from.buffered().substr(0, left);
      from.consume(std::exchange(left, 0));
    }
    co_await to.write(head);
    std::string().swap(head);
    co_return co_await from.copy_to(to, left);
  }
  co_await to.write(head);
  while (true) {
    const std::size_t size = read_chunks(reader, from.buffered(), nullptr);
    co_await to.write(from.buffered().substr(0, size));
    from.consume(size);
    if (reader.done()) co_return;
    co_await from.fill_or_break();
  }
}

Task<> forward_scrubbed(ScrubbedResponse& response, Stream& to) {
  const bool is_chunked = response.head().body == Body::Chunked;
  std::string bytes = response.head().text();
  while (true) {
    bytes += is_chunked ? as_chunk(response.take()) : response.take();
    if (is_chunked && response.is_whole()) bytes += last_chunk(response.trailers());
    co_await to.write(bytes);
    if (response.is_whole()) co_return;
    std::string().swap(bytes);
    co_await response.await_more();
  }
}

Task<> forward_scrubbed_frames(protocol::FrameScrubber& scrubber, Stream& from, Stream& to) {
  for (bool more = true; more;) {
    std::string bytes = scrubber.feed(from.buffered());
    from.consume(from.buffered().size());
    co_await to.write(bytes);
    std::string().swap(bytes);
    more = co_await from.fill();
  }
}

}  // namespace corral::network
