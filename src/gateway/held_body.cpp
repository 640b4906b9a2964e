#include "gateway/held_body.h"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/http_io.h"

namespace corral {
namespace {

std::size_t& bytes_held_by_all() {
  static std::size_t total = 0;
  return total;
}

}  // namespace

bool HeldBody::is_whole() const {
  switch (reader_.head().body) {
    case HttpHead::Body::Sized:
      return sized_bytes_ == reader_.head().body_size;
    case HttpHead::Body::Chunked:
      return reader_.done();
    default:
      return closed_;
  }
}

void HeldBody::take_buffered() {
  std::string_view bytes = from_.buffered();
  if (reader_.head().body == HttpHead::Body::Chunked) {
    bytes = bytes.substr(0, read_chunks(reader_, bytes, &content_));
    check_request_trailers(reader_);
    if (reader_.head().status == 0) chunks_ += bytes;
  } else {
    if (reader_.head().body == HttpHead::Body::Sized) {
      bytes = bytes.substr(0, reader_.head().body_size - sized_bytes_);
    }
    content_ += bytes;
    sized_bytes_ += bytes.size();
  }
  from_.consume(bytes.size());
}

Task<> HeldBody::read_more(std::size_t limit) {
  const std::uint64_t before = from_.bytes_consumed();
  while (!is_whole()) {
    take_buffered();
    if (from_.bytes_consumed() != before) break;
    const bool more = co_await from_.fill();
    if (!more && reader_.head().body != HttpHead::Body::UntilClose) {
      throw from_.broken(Broken::While::Reading);
    }
    closed_ = !more;
  }
  bytes_held_by_all() -= std::exchange(charged_, content_.size() + chunks_.size());
  bytes_held_by_all() += charged_;
  if (std::max(content_.size(), chunks_.size()) > limit) {
    throw HttpError(fmt::format("over {} KB of its body would have to be read", limit / 1024));
  }
  if (bytes_held_by_all() > kMaxHeldBytes)
    throw HttpError("too many bodies are being read at once");
}

Task<> HeldBody::read_whole(std::size_t limit) {
  while (!is_whole()) co_await read_more(limit);
}

Task<> HeldBody::discard_rest() {
  while (!is_whole()) {
    drop();
    co_await read_more(Stream::kBufferBytes);
  }
}

std::string HeldBody::release() {
  HttpHead& head = reader_.head();
  head.body_size -= std::exchange(sized_bytes_, 0);
  std::string bytes = std::move(head.body == HttpHead::Body::Chunked ? chunks_ : content_);
  drop();
  return bytes;
}

void HeldBody::drop() {
  std::string().swap(content_);
  std::string().swap(chunks_);
  bytes_held_by_all() -= std::exchange(charged_, 0);
}

}  // namespace corral
