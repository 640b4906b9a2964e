#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "network/gateway/decoded_body.h"
#include "network/gateway/held_body.h"
#include "protocol/scrubber.h"
#include "protocol/token_scrubber.h"

namespace corral::network {

// What must not reach the client in the answer to one request.
struct Hidden {
  std::vector<std::string> texts;
  bool issued_tokens = false;  // those that GitHub's API puts in its JSON
  // Whether the request carried a secret, so that an answer which cannot be read is refused.
  bool must_read = false;
};

// A response as the client may see it, in any version of HTTP.
class ScrubbedResponse final : public BodyReader {
 public:
  // A compressed body of a stated length up to this is passed on as it came, if it hides nothing.
  static constexpr std::size_t kMaxCheckedWhole = 32 << 20;

  ScrubbedResponse(protocol::HttpHead head, BodyReader& body, const Hidden& hidden);

  // First of all. Throws HttpError if the body cannot be read.
  Task<> open();

  // If the body is now uncompressed, this has no length and is Chunked.
  protocol::HttpHead& head() { return head_; }
  [[nodiscard]] bool was_decoded() const { return was_decoded_; }

  std::string take() override;
  Task<> await_more() override { return from_->await_more(); }
  [[nodiscard]] bool is_whole() const override { return from_->is_whole(); }
  [[nodiscard]] const std::vector<protocol::HttpField>& trailers() const override {
    return trailers_;
  }

 private:
  // Reads a body again that has been held.
  class Replay final : public BodyReader {
   public:
    explicit Replay(std::string_view bytes) : rest_(bytes) {}
    std::string take() override;
    Task<> await_more() override;
    [[nodiscard]] bool is_whole() const override { return rest_.empty(); }
    [[nodiscard]] const std::vector<protocol::HttpField>& trailers() const override {
      return none_;
    }

   private:
    std::string_view rest_;
    std::vector<protocol::HttpField> none_;
  };

  [[nodiscard]] std::vector<std::unique_ptr<Decompressor>> decompressors() const;
  void decode_with(std::vector<std::unique_ptr<Decompressor>> steps);
  Task<bool> held_body_is_clean();
  std::string scrub_piece(std::string_view piece, bool is_last);
  void scrub_fields(std::vector<protocol::HttpField>& fields) const;

  protocol::HttpHead head_;
  BodyReader& body_;
  BodyReader* from_;
  bool must_read_;
  bool was_decoded_ = false;
  protocol::Scrubber scrubber_;
  std::optional<protocol::TokenScrubber> tokens_;
  HeldBody held_;
  std::optional<Replay> replay_;
  std::list<DecodedBody> decoded_;
  std::vector<protocol::HttpField> trailers_;
};

}  // namespace corral::network
