#pragma once

// HTTP messages between streams, in constant memory. All throw HttpError or Broken.

#include "network/gateway/connection.h"
#include "network/gateway/scrubbed_response.h"
#include "protocol/frame_scrubber.h"
#include "protocol/http.h"

namespace corral::network {

// The body that follows a head which `reader` has read.
class Http1Body final : public BodyReader {
 public:
  // With `keeps_framing`, what is taken can still be forwarded byte for byte.
  Http1Body(Stream& from, protocol::HttpReader& reader, bool keeps_framing = false)
      : from_(from), reader_(reader), keeps_framing_(keeps_framing) {}

  std::string take() override;
  Task<> await_more() override;
  [[nodiscard]] bool is_whole() const override;
  [[nodiscard]] const std::vector<protocol::HttpField>& trailers() const override {
    return reader_.trailers();
  }
  [[nodiscard]] std::size_t bytes_kept() const override { return chunks_.size(); }

  // Given all that was taken, returns it as it came. The reader is left to forward the rest.
  std::string as_it_came(std::string content);
  void stop_keeping() { keeps_framing_ = false; }

 private:
  Stream& from_;
  protocol::HttpReader& reader_;
  bool keeps_framing_;
  std::string chunks_;
  std::uint64_t taken_ = 0;
  bool closed_ = false;
};

// Drops the empty lines before a message. False at the end of the stream.
Task<bool> await_message(Stream& from);

// Returns the head's size, and leaves it in the buffer.
Task<std::size_t> read_head(Stream& from, protocol::HttpReader& reader);

// The same from the client, which has a limited time once it has begun.
Task<std::size_t> read_request_head(Connection& connection, protocol::HttpReader& reader);

// Sends `head`, then the body as it arrives, unchanged.
Task<> forward_message(std::string head, protocol::HttpReader& reader, Stream& from, Stream& to);

// Sends a response whose body is read as content. Chunks may be cut in other places.
Task<> forward_scrubbed(ScrubbedResponse& response, Stream& to);

Task<> forward_scrubbed_frames(protocol::FrameScrubber& scrubber, Stream& from, Stream& to);

}  // namespace corral::network
