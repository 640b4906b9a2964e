#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>

#include "network/gateway/http2/http2_stream.h"
#include "network/gateway/stream.h"

struct nghttp2_session;

namespace corral::network {

// One side of an HTTP/2 connection. nghttp2 does the framing, the flow control and the checks of
// each message's form.
class Http2Session {
 public:
  static constexpr std::uint32_t kMaxStreams = 256;
  static constexpr std::uint32_t kMaxFieldBytes = 81920;  // HTTP/1's 64 KB, and 32 for each of 512
  // How far a stream's sender may run ahead. A server is further away than the client.
  static constexpr std::uint32_t kClientWindow = 256 << 10;
  static constexpr std::uint32_t kServerWindow = 2 << 20;

  struct Events {
    std::function<void(std::unique_ptr<Http2Stream>)> request_begun;  // set toward a client only
    Callback going_away;                                              // if set
  };

  Http2Session(Stream& peer, Events events);
  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;
  ~Http2Session();

  // Serves the peer until it has ended. Throws Broken or HttpError. However it ends, the streams
  // that are still open are lost.
  Task<> receive();
  // Tells the peer to open no more streams.
  void go_away();
  // Waits until what can be sent now has been.
  Task<> flush();

  [[nodiscard]] bool serves_client() const { return static_cast<bool>(events_.request_begun); }

 private:
  friend class Http2Stream;
  struct Callbacks;

  // For the streams.
  void submit_interim(std::int32_t id, const FieldList& fields);
  void submit_head(Http2Stream& stream, const FieldList& fields, bool has_body);
  void submit_reset(std::int32_t id, std::uint32_t code);
  void resume(std::int32_t id);
  void widen_window(std::int32_t id, std::size_t bytes);
  void forget(std::int32_t id) { streams_.erase(id); }

  Http2Stream* open_stream(std::int32_t id);
  Task<> read_frames();
  std::string next_frames();
  Task<> send_frames();
  void wake_sender();
  void lose_streams();

  Stream& peer_;
  Events events_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  std::map<std::int32_t, Http2Stream*> streams_;
  bool lost_ = false;
  bool may_have_output_ = true;
  bool cannot_send_ = false;
  std::exception_ptr send_failure_;  // unless the peer broke the connection
  Signal output_;
  Signal flushed_;
  Task<> sending_;
};

}  // namespace corral::network
