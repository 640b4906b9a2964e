#include "network/gateway/http2/http2_stream.h"

#include <nghttp2/nghttp2.h>

#include "network/gateway/http2/session.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxWaitingHeads = 16;
constexpr std::size_t kBytesAroundField = 32;  // as HTTP/2 counts a list's size

std::size_t& bytes_unread_by_all() {
  static std::size_t total = 0;
  return total;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): ending the gateway closes the network
Http2Stream::~Http2Stream() {
  on_reset = nullptr;
  for (const std::string& piece : unread_) bytes_unread_by_all() -= piece.size();
  // A server may answer in full before it has the whole request, and then asks for no more.
  const bool has_answered = out_ended_ && session_.serves_client();
  if (!(in_ended_ && out_ended_)) reset(has_answered ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
  session_.forget(id_);
}

void Http2Stream::check_open() const {
  if (closed_) throw Http2Reset(close_code_);
}

Task<Http2Stream::Head> Http2Stream::read_head() {
  while (heads_.empty()) {
    check_open();
    co_await changed_.wait();
  }
  Head head = std::move(heads_.front());
  heads_.pop_front();
  co_return head;
}

std::string Http2Stream::take() {
  if (unread_.empty()) return {};
  std::string piece = std::move(unread_.front());
  unread_.pop_front();
  bytes_unread_by_all() -= piece.size();
  session_.widen_window(id_, piece.size());
  return piece;
}

Task<> Http2Stream::await_more() {
  while (unread_.empty() && !in_ended_) {
    check_open();
    co_await changed_.wait();
  }
}

void Http2Stream::send_interim(const FieldList& fields) {
  check_open();
  session_.submit_interim(id_, fields);
}

void Http2Stream::send_head(const FieldList& fields, bool has_body) {
  check_open();
  session_.submit_head(*this, fields, has_body);
}

Task<> Http2Stream::write(std::string bytes) {
  if (bytes.empty()) co_return;
  unsent_ = std::move(bytes);
  session_.resume(id_);
  while (!unsent_.empty()) {
    check_open();
    co_await changed_.wait();
  }
}

void Http2Stream::end_with(std::string last_bytes, FieldList trailers) {
  unsent_ = std::move(last_bytes);
  last_fields_ = std::move(trailers);
  session_.resume(id_);
}

Task<> Http2Stream::finish(std::string last_bytes, FieldList trailers) {
  end_with(std::move(last_bytes), std::move(trailers));
  while (!out_ended_) {
    check_open();
    co_await changed_.wait();
  }
}

void Http2Stream::reset(std::uint32_t code) {
  if (closed_) return;
  if (id_ != 0) session_.submit_reset(id_, code);
  receive_close(code);
}

void Http2Stream::receive_field(std::string_view name, std::string_view value) {
  arriving_bytes_ += name.size() + value.size() + kBytesAroundField;
  if (arriving_bytes_ > Http2Session::kMaxFieldBytes) return reset(NGHTTP2_ENHANCE_YOUR_CALM);
  arriving_.push_back({std::string(name), std::string(value)});
}

void Http2Stream::receive_end_of_fields(bool ends_message) {
  arriving_bytes_ = 0;
  FieldList fields = std::exchange(arriving_, {});
  if (has_final_head_) {
    trailers_ = std::move(fields);
    return;
  }
  if (heads_.size() == kMaxWaitingHeads) return reset(NGHTTP2_ENHANCE_YOUR_CALM);
  // nghttp2 has checked that a response begins with its status.
  has_final_head_ = session_.serves_client() || !fields.at(0).value.starts_with('1');
  heads_.push_back({std::move(fields), has_final_head_ && !ends_message});
  changed_.notify();
}

void Http2Stream::receive_data(std::string_view bytes) {
  if (bytes_unread_by_all() > kMaxUnreadOfAll) return reset(NGHTTP2_ENHANCE_YOUR_CALM);
  bytes_unread_by_all() += bytes.size();
  if (unread_.empty() || unread_.back().size() + bytes.size() > Stream::kBufferBytes) {
    unread_.emplace_back();
  }
  unread_.back() += bytes;
  changed_.notify();
}

void Http2Stream::receive_end() {
  in_ended_ = true;
  changed_.notify();
}

void Http2Stream::receive_close(std::optional<std::uint32_t> code) {
  if (std::exchange(closed_, true)) return;
  close_code_ = code;
  changed_.notify();
  if (on_reset && !(in_ended_ && out_ended_)) on_reset();
}

}  // namespace corral::network
