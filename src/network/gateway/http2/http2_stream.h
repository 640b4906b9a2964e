#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "network/gateway/body_reader.h"
#include "network/gateway/http2/messages.h"
#include "network/gateway/reactor.h"

namespace corral::network {

class Http2Session;

// A stream has ended before its message did.
struct Http2Reset : std::exception {
  explicit Http2Reset(std::optional<std::uint32_t> error) : code(error) {}

  std::optional<std::uint32_t> code;  // none if the whole connection is lost
};

// One of HTTP/2's streams: a message in, and a message out. All throw Http2Reset. Destroying it
// resets the stream, unless that has ended. It must not outlive its session.
class Http2Stream final : public BodyReader {
 public:
  // For all connections together: what has arrived and has not been taken.
  static constexpr std::size_t kMaxUnreadOfAll = 256 << 20;

  struct Head {
    FieldList fields;
    bool has_body = false;
  };

  explicit Http2Stream(Http2Session& session) : session_(session) {}
  Http2Stream(const Http2Stream&) = delete;
  Http2Stream& operator=(const Http2Stream&) = delete;
  ~Http2Stream() override;

  // A response may have interim heads first.
  Task<Head> read_head();
  std::string take() override;
  Task<> await_more() override;
  [[nodiscard]] bool is_whole() const override { return in_ended_ && unread_.empty(); }
  [[nodiscard]] const std::vector<protocol::HttpField>& trailers() const override {
    return trailers_;
  }

  void send_interim(const FieldList& fields);
  // Toward a server, this opens the stream.
  void send_head(const FieldList& fields, bool has_body);
  // Both wait until the session has taken all of it.
  Task<> write(std::string bytes);
  Task<> finish(std::string last_bytes = {}, FieldList trailers = {});
  void end_with(std::string last_bytes, FieldList trailers);  // as finish(), without the wait
  void reset(std::uint32_t code);
  // Gives it up without a reset, for when its connection is about to be reset.
  void abandon() { receive_close(std::nullopt); }

  [[nodiscard]] bool is_closed() const { return closed_; }
  // Whether its connection ended after all of the peer's message had arrived.
  [[nodiscard]] bool was_lost_when_whole() const { return closed_ && !close_code_ && in_ended_; }

  // Called if the stream ends early, by a reset or with its connection. It must not destroy it.
  Callback on_reset;

 private:
  friend class Http2Session;

  // From the session.
  void receive_field(std::string_view name, std::string_view value);
  void receive_end_of_fields(bool ends_message);
  void receive_data(std::string_view bytes);
  void receive_end();
  void receive_close(std::optional<std::uint32_t> code);

  void check_open() const;

  Http2Session& session_;
  std::int32_t id_ = 0;
  Signal changed_;
  bool closed_ = false;
  std::optional<std::uint32_t> close_code_;

  FieldList arriving_;
  std::size_t arriving_bytes_ = 0;
  std::deque<Head> heads_;
  bool has_final_head_ = false;
  std::deque<std::string> unread_;  // in pieces, so that no copy is as large as the window
  FieldList trailers_;
  bool in_ended_ = false;

  std::string unsent_;
  std::size_t sent_ = 0;
  std::optional<FieldList> last_fields_;  // set once there is no more to write
  bool out_ended_ = false;
};

}  // namespace corral::network
