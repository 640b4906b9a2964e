#include "network/gateway/scrubbed_response.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "network/gateway/connection.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxCodings = 2;
// Servers put these in Content-Encoding too, and none of them compresses.
constexpr auto kPlainCodings =
    std::to_array<std::string_view>({"identity", "none", "binary", "utf-8", "aws-chunked"});
constexpr auto kFieldsOfCodedBytes =
    std::to_array<std::string_view>({"content-encoding", "content-length", "content-md5",
                                     "content-digest", "repr-digest", "digest", "grpc-encoding"});

std::vector<std::string> codings_in(const protocol::HttpHead& head, std::string_view name) {
  std::vector<std::string> codings;
  for (const protocol::HttpField& field : head.fields) {
    if (field.name != name) continue;
    for (const std::string_view word : split(field.value, ',')) {
      std::string coding = lowercase(trim(word));
      if (std::ranges::count(kPlainCodings, coding) == 0) codings.push_back(std::move(coding));
    }
  }
  return codings;
}

}  // namespace

std::string ScrubbedResponse::Replay::take() {
  const std::string_view piece = rest_.substr(0, Decompressor::kPieceBytes);
  rest_.remove_prefix(piece.size());
  return std::string(piece);
}

Task<> ScrubbedResponse::Replay::await_more() {
  return yield();
}

ScrubbedResponse::ScrubbedResponse(protocol::HttpHead head, BodyReader& body, const Hidden& hidden)
    : head_(std::move(head)),
      body_(body),
      from_(&body),
      must_read_(hidden.must_read),
      scrubber_(hidden.texts),
      held_(body) {
  if (hidden.issued_tokens) tokens_.emplace();
}

// In the order in which they apply. None if a coding is unknown and that does not matter.
std::vector<std::unique_ptr<Decompressor>> ScrubbedResponse::decompressors() const {
  std::vector<std::unique_ptr<Decompressor>> steps;
  for (const std::string_view name : {"grpc-encoding", "content-encoding"}) {
    for (const std::string& coding : codings_in(head_, name)) {
      auto step =
          name == "grpc-encoding" ? grpc_decompressor_for(coding) : decompressor_for(coding);
      if (!step && !must_read_) return {};
      if (!step || steps.size() == kMaxCodings) {
        throw protocol::HttpError("it is compressed with " + excerpt(scrubber_.scrub(coding)) +
                                  ", though asked not to be, and could hide the secret");
      }
      steps.insert(steps.begin(), std::move(step));
    }
  }
  return steps;
}

void ScrubbedResponse::decode_with(std::vector<std::unique_ptr<Decompressor>> steps) {
  for (auto& step : steps) from_ = &decoded_.emplace_back(*from_, std::move(step));
}

// It leaves the scrubbers as it found them.
Task<bool> ScrubbedResponse::held_body_is_clean() {
  const protocol::Scrubber fresh = scrubber_;
  from_ = &replay_.emplace(held_.content());
  decode_with(decompressors());
  bool is_clean = scrubber_.scrub(held_.content()) == held_.content();
  std::string unconfirmed;  // what the scrubber has been given and has not given back
  while (is_clean) {
    const std::string piece = from_->take();
    unconfirmed += piece;
    const std::string scrubbed = scrub_piece(piece, from_->is_whole());
    is_clean = unconfirmed.starts_with(scrubbed);
    unconfirmed.erase(0, scrubbed.size());
    if (from_->is_whole()) break;
    co_await from_->await_more();
  }
  scrubber_ = fresh;
  if (tokens_) tokens_.emplace();
  decoded_.clear();
  from_ = &replay_.emplace(held_.content());
  co_return is_clean;
}

Task<> ScrubbedResponse::open() {
  const bool is_sized = head_.body == protocol::HttpHead::Body::Sized;
  std::vector<std::unique_ptr<Decompressor>> steps;
  if ((!scrubber_.empty() || tokens_) && (!is_sized || head_.body_size > 0))
    steps = decompressors();
  if (!steps.empty() && is_sized && head_.body_size <= kMaxCheckedWhole) {
    co_await held_.read_whole(kMaxCheckedWhole);
    const bool is_clean = co_await held_body_is_clean();
    if (is_clean) {
      steps.clear();
      tokens_.reset();
    }
  }
  was_decoded_ = !steps.empty();
  if (was_decoded_) {
    decode_with(std::move(steps));
    for (const std::string_view name : kFieldsOfCodedBytes) head_.remove(name);
    head_.body = protocol::HttpHead::Body::Chunked;
  }
  head_.start_line = scrubber_.scrub(std::move(head_.start_line));
  scrub_fields(head_.fields);
}

void ScrubbedResponse::scrub_fields(std::vector<protocol::HttpField>& fields) const {
  for (protocol::HttpField& field : fields) {
    for (std::string* text : {&field.name, &field.value, &field.line}) {
      *text = scrubber_.scrub(std::move(*text));
    }
  }
}

std::string ScrubbedResponse::scrub_piece(std::string_view piece, bool is_last) {
  std::string bytes = scrubber_.feed(piece);
  if (is_last) bytes += scrubber_.flush();
  return tokens_ ? tokens_->feed(std::move(bytes)) : bytes;
}

std::string ScrubbedResponse::take() {
  std::string piece = from_->take();
  if (is_whole()) {
    trailers_ = body_.trailers();
    scrub_fields(trailers_);
  }
  return scrubber_.empty() && !tokens_ ? piece : scrub_piece(piece, is_whole());
}

}  // namespace corral::network
