#include "network/gateway/http2/session.h"

#include <fmt/format.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <array>
#include <new>
#include <vector>

namespace corral::network {
namespace {

// Frames that a peer has caused and does not read.
constexpr std::size_t kMaxQueuedFrames = 10'000;

void check_nghttp2(std::int64_t result) {
  if (result >= 0) return;
  throw protocol::HttpError(
      fmt::format("HTTP/2 failed: {}", nghttp2_strerror(static_cast<int>(result))));
}

std::string_view text_at(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies them.
std::vector<nghttp2_nv> pairs_of(const FieldList& fields) {
  const auto bytes = [](const std::string& text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> pairs;
  pairs.reserve(fields.size());
  for (const protocol::HttpField& field : fields) {
    pairs.push_back({bytes(field.name), bytes(field.value), field.name.size(), field.value.size(),
                     NGHTTP2_NV_FLAG_NONE});
  }
  return pairs;
}

bool ends_message(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

// None of these resumes a task, so nothing is destroyed under nghttp2's feet. An exception must
// not pass through C, and here it can only mean that memory has run out.
// NOLINTBEGIN(bugprone-exception-escape)
struct Http2Session::Callbacks {
  static Http2Session& self(void* data) { return *static_cast<Http2Session*>(data); }

  static int begin_fields(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                          void* data) noexcept {
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    auto stream = std::make_unique<Http2Stream>(self(data));
    stream->id_ = frame->hd.stream_id;
    self(data).streams_[stream->id_] = stream.get();
    self(data).events_.request_begun(std::move(stream));
    return 0;
  }

  static int field(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                   const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                   std::size_t value_size, std::uint8_t /*flags*/, void* data) noexcept {
    Http2Stream* stream = self(data).open_stream(frame->hd.stream_id);
    if (stream != nullptr && frame->hd.type == NGHTTP2_HEADERS) {
      stream->receive_field(text_at(name, name_size), text_at(value, value_size));
    }
    return 0;
  }

  static int frame_received(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                            void* data) noexcept {
    const Callback& going_away = self(data).events_.going_away;
    if (frame->hd.type == NGHTTP2_GOAWAY && going_away) going_away();
    Http2Stream* stream = self(data).open_stream(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    if (frame->hd.type == NGHTTP2_HEADERS) stream->receive_end_of_fields(ends_message(*frame));
    if (ends_message(*frame)) stream->receive_end();
    return 0;
  }

  static int data_received(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t id,
                           const std::uint8_t* bytes, std::size_t size, void* data) noexcept {
    // Only the stream's own window waits for its reader, so that it holds up no other stream.
    nghttp2_session_consume_connection(session, size);
    if (Http2Stream* stream = self(data).open_stream(id))
      stream->receive_data(text_at(bytes, size));
    return 0;
  }

  static int frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                        void* data) noexcept {
    Http2Stream* stream = self(data).open_stream(frame->hd.stream_id);
    if (stream == nullptr || !ends_message(*frame)) return 0;
    stream->out_ended_ = true;
    stream->changed_.notify();
    return 0;
  }

  // Such as fields that are too large. nghttp2 closes a request's stream itself.
  static int frame_not_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, int /*error*/,
                            void* data) noexcept {
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat == NGHTTP2_HCAT_REQUEST) return 0;
    Http2Stream* stream = self(data).open_stream(frame->hd.stream_id);
    if (stream != nullptr) stream->reset(NGHTTP2_INTERNAL_ERROR);
    return 0;
  }

  static int closed(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t code,
                    void* data) noexcept {
    if (Http2Stream* stream = self(data).open_stream(id)) stream->receive_close(code);
    return 0;
  }

  static ssize_t give_data(nghttp2_session* session, std::int32_t id, std::uint8_t* space,
                           std::size_t room, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                           void* data) noexcept {
    Http2Stream* stream = self(data).open_stream(id);
    if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;  // its reset is on the way
    const std::size_t size =
        stream->unsent_.copy(reinterpret_cast<char*>(space), room, stream->sent_);
    stream->sent_ += size;
    if (stream->sent_ < stream->unsent_.size()) return static_cast<ssize_t>(size);
    std::string().swap(stream->unsent_);
    stream->sent_ = 0;
    stream->changed_.notify();
    if (!stream->last_fields_ && size == 0) return NGHTTP2_ERR_DEFERRED;
    if (!stream->last_fields_) return static_cast<ssize_t>(size);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (const std::vector<nghttp2_nv> pairs = pairs_of(*stream->last_fields_); !pairs.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      if (nghttp2_submit_trailer(session, id, pairs.data(), pairs.size()) < 0) {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
      }
    }
    return static_cast<ssize_t>(size);
  }

  static nghttp2_session* make_session(Http2Session& owner) {
    nghttp2_session_callbacks* table = nullptr;
    nghttp2_option* options = nullptr;
    if (nghttp2_session_callbacks_new(&table) < 0 || nghttp2_option_new(&options) < 0) {
      throw std::bad_alloc();
    }
    nghttp2_session_callbacks_set_on_begin_headers_callback(table, begin_fields);
    nghttp2_session_callbacks_set_on_header_callback(table, field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, frame_received);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, data_received);
    nghttp2_session_callbacks_set_on_frame_send_callback(table, frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(table, frame_not_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(table, closed);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 2 * kMaxFieldBytes);
    // With no table of earlier fields, no size can tell whether a guess matches a secret.
    nghttp2_option_set_max_deflate_dynamic_table_size(options, 0);
    nghttp2_session* session = nullptr;
    const auto make =
        owner.serves_client() ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
    const int result = make(&session, table, &owner, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(table);
    check_nghttp2(result);
    return session;
  }
};
// NOLINTEND(bugprone-exception-escape)

Http2Session::Http2Session(Stream& peer, Events events)
    : peer_(peer),
      events_(std::move(events)),
      session_(Callbacks::make_session(*this), nghttp2_session_del) {
  const auto settings = std::to_array<nghttp2_settings_entry>(
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
       {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMaxFieldBytes},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, serves_client() ? kClientWindow : kServerWindow}});
  // Only a client has a say about pushes.
  const std::size_t first = serves_client() ? 1 : 0;
  check_nghttp2(nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, &settings.at(first),
                                        settings.size() - first));
  check_nghttp2(nghttp2_session_set_local_window_size(session_.get(), NGHTTP2_FLAG_NONE, 0,
                                                      NGHTTP2_MAX_WINDOW_SIZE));
  sending_ = send_frames();
  sending_.start();
}

Http2Session::~Http2Session() = default;

Http2Stream* Http2Session::open_stream(std::int32_t id) {
  const auto found = streams_.find(id);
  return found == streams_.end() || found->second->closed_ ? nullptr : found->second;
}

Task<> Http2Session::read_frames() {
  while (nghttp2_session_want_read(session_.get()) != 0) {
    if (peer_.buffered().empty()) {
      const bool more = co_await peer_.fill();
      if (!more) co_return;
    }
    const std::string_view bytes = peer_.buffered();
    const auto* start = reinterpret_cast<const std::uint8_t*>(bytes.data());
    check_nghttp2(nghttp2_session_mem_recv(session_.get(), start, bytes.size()));
    peer_.consume(bytes.size());
    wake_sender();
    if (nghttp2_session_get_outbound_queue_size(session_.get()) > kMaxQueuedFrames) {
      throw protocol::HttpError("its peer does not read its HTTP/2 frames");
    }
  }
}

Task<> Http2Session::receive() {
  try {
    co_await read_frames();
  } catch (const std::exception&) {
    lose_streams();
    if (!send_failure_) throw;
  }
  lose_streams();
  if (send_failure_) std::rethrow_exception(send_failure_);
}

void Http2Session::lose_streams() {
  lost_ = true;
  for (const auto& [id, stream] : streams_) stream->receive_close(std::nullopt);
}

std::string Http2Session::next_frames() {
  std::string bytes;
  while (bytes.size() < Stream::kBufferBytes) {
    const std::uint8_t* start = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_.get(), &start);
    check_nghttp2(size);
    if (size == 0) break;
    bytes += text_at(start, size);
  }
  return bytes;
}

Task<> Http2Session::send_frames() {
  try {
    while (true) {
      const std::string bytes = next_frames();
      co_await peer_.write(bytes);
      if (!bytes.empty()) continue;
      // After a GOAWAY, with no stream left or for a fault of the peer's.
      if (nghttp2_session_want_read(session_.get()) == 0) lose_streams();
      may_have_output_ = false;
      flushed_.notify();
      while (!may_have_output_) co_await output_.wait();
    }
  } catch (const Broken&) {
    cannot_send_ = true;  // receive() comes to the same end, after what the peer sent before it
  } catch (const std::exception&) {
    cannot_send_ = true;
    send_failure_ = std::current_exception();
    lose_streams();
    shutdown(peer_.socket().fd(), SHUT_RD);  // the peer is waiting, and would not end it
  }
  flushed_.notify();
}

void Http2Session::wake_sender() {
  may_have_output_ = true;
  output_.notify();
}

Task<> Http2Session::flush() {
  while (may_have_output_ && !cannot_send_) co_await flushed_.wait();
}

void Http2Session::go_away() {
  nghttp2_submit_goaway(session_.get(), NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(session_.get()), NGHTTP2_NO_ERROR,
                        nullptr, 0);
  wake_sender();
}

void Http2Session::submit_interim(std::int32_t id, const FieldList& fields) {
  const std::vector<nghttp2_nv> pairs = pairs_of(fields);
  check_nghttp2(nghttp2_submit_headers(session_.get(), NGHTTP2_FLAG_NONE, id, nullptr, pairs.data(),
                                       pairs.size(), nullptr));
  wake_sender();
}

void Http2Session::submit_head(Http2Stream& stream, const FieldList& fields, bool has_body) {
  const std::vector<nghttp2_nv> pairs = pairs_of(fields);
  const nghttp2_data_provider provider{{}, Callbacks::give_data};
  const nghttp2_data_provider* body = has_body ? &provider : nullptr;
  wake_sender();
  if (serves_client()) {
    return check_nghttp2(
        nghttp2_submit_response(session_.get(), stream.id_, pairs.data(), pairs.size(), body));
  }
  // This code tells the client that the request was not sent, and is safe to repeat.
  if (lost_) throw Http2Reset(NGHTTP2_REFUSED_STREAM);
  const std::int32_t id =
      nghttp2_submit_request(session_.get(), nullptr, pairs.data(), pairs.size(), body, nullptr);
  check_nghttp2(id);
  stream.id_ = id;
  streams_[id] = &stream;
}

void Http2Session::submit_reset(std::int32_t id, std::uint32_t code) {
  nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, id, code);
  wake_sender();
}

void Http2Session::resume(std::int32_t id) {
  nghttp2_session_resume_data(session_.get(), id);  // it fails if the stream was not waiting
  wake_sender();
}

void Http2Session::widen_window(std::int32_t id, std::size_t bytes) {
  nghttp2_session_consume_stream(session_.get(), id, bytes);
  wake_sender();
}

}  // namespace corral::network
