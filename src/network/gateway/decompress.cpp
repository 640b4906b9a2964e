#include "network/gateway/decompress.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>

#include <cstdint>
#include <new>
#include <utility>

#include "base/bytes.h"
#include "protocol/http.h"

namespace corral::network {
namespace {

[[noreturn]] void refuse_damaged() {
  throw protocol::HttpError("its compressed body is damaged");
}

// The libraries share one shape: a step reads some input and fills some of a buffer.
class SteppingDecompressor : public Decompressor {
 public:
  std::string next(std::string_view& input) final {
    std::string piece(kPieceBytes, '\0');
    while (!input.empty() || !complete_) {
      const std::size_t before = input.size();
      const std::size_t made = step(input, piece);
      if (made > 0) return piece.substr(0, made);
      if (input.size() == before) break;
    }
    return {};
  }

  [[nodiscard]] bool is_complete() const final { return complete_; }

 protected:
  virtual std::size_t step(std::string_view& input, std::string& space) = 0;

  bool complete_ = true;  // an empty body is one too
};

class ZlibDecompressor final : public SteppingDecompressor {
 public:
  ZlibDecompressor() {
    if (inflateInit(&stream_) != Z_OK) throw std::bad_alloc();
  }
  ZlibDecompressor(const ZlibDecompressor&) = delete;
  ZlibDecompressor& operator=(const ZlibDecompressor&) = delete;
  ~ZlibDecompressor() override { inflateEnd(&stream_); }

 private:
  // Some servers send "deflate" without zlib's wrapper, and gzip may have several members.
  void begin_member(unsigned char first) {
    constexpr int kEitherWrapper = 32;
    const bool is_wrapped = first == 0x1f || (first & 0x8f) == Z_DEFLATED;
    inflateReset2(&stream_, is_wrapped ? MAX_WBITS + kEitherWrapper : -MAX_WBITS);
  }

  std::size_t step(std::string_view& input, std::string& space) override {
    if (complete_) begin_member(static_cast<unsigned char>(input.front()));
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(space.data());
    stream_.avail_out = static_cast<uInt>(space.size());
    const int result = inflate(&stream_, Z_SYNC_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) refuse_damaged();
    complete_ = result == Z_STREAM_END;
    input.remove_prefix(input.size() - stream_.avail_in);
    return space.size() - stream_.avail_out;
  }

  z_stream stream_{};
};

class BrotliDecompressor final : public SteppingDecompressor {
  std::size_t step(std::string_view& input, std::string& space) override {
    if (!state_) throw std::bad_alloc();
    if (BrotliDecoderIsFinished(state_.get()) != 0) refuse_damaged();
    const auto* from = reinterpret_cast<const std::uint8_t*>(input.data());
    auto* to = reinterpret_cast<std::uint8_t*>(space.data());
    std::size_t unread = input.size();
    std::size_t room = space.size();
    const BrotliDecoderResult result =
        BrotliDecoderDecompressStream(state_.get(), &unread, &from, &room, &to, nullptr);
    if (result == BROTLI_DECODER_RESULT_ERROR) refuse_damaged();
    complete_ = result == BROTLI_DECODER_RESULT_SUCCESS;
    input.remove_prefix(input.size() - unread);
    return space.size() - room;
  }

  std::unique_ptr<BrotliDecoderState, void (*)(BrotliDecoderState*)> state_{
      BrotliDecoderCreateInstance(nullptr, nullptr, nullptr), BrotliDecoderDestroyInstance};
};

class ZstdDecompressor final : public SteppingDecompressor {
 public:
  ZstdDecompressor() {
    constexpr int kWindowBits = 23;  // 8 MB, the most that HTTP allows
    if (!state_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(state_.get(), ZSTD_d_windowLogMax, kWindowBits);
  }

 private:
  std::size_t step(std::string_view& input, std::string& space) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{space.data(), space.size(), 0};
    const std::size_t result = ZSTD_decompressStream(state_.get(), &to, &from);
    if (ZSTD_isError(result) != 0) refuse_damaged();
    complete_ = result == 0;
    input.remove_prefix(from.pos);
    return to.pos;
  }

  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> state_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

// A message follows a byte that says whether it is compressed, and four that give its size. So a
// compressed one is held until its new size is known.
class GrpcDecompressor final : public Decompressor {
 public:
  explicit GrpcDecompressor(std::string_view coding) : coding_(coding) {}

  std::string next(std::string_view& input) override {
    while (!input.empty()) {
      std::string bytes = prefix_.size() < kPrefixBytes ? read_prefix(input) : read_message(input);
      if (prefix_.size() == kPrefixBytes && left_ == 0) bytes += end_message();
      if (!bytes.empty()) return bytes;
    }
    return {};
  }

  [[nodiscard]] bool is_complete() const override { return prefix_.empty(); }

 private:
  static constexpr std::size_t kPrefixBytes = 5;
  static constexpr std::size_t kMaxMessageBytes = 16 << 20;

  static std::string_view take(std::string_view& input, std::size_t most) {
    const std::string_view taken = input.substr(0, most);
    input.remove_prefix(taken.size());
    return taken;
  }

  std::string read_prefix(std::string_view& input) {
    prefix_ += take(input, kPrefixBytes - prefix_.size());
    if (prefix_.size() < kPrefixBytes) return {};
    ByteReader reader(prefix_);
    if (reader.number<std::uint8_t>() != 0) inner_ = decompressor_for(coding_);
    left_ = reader.number<std::uint32_t>();
    return inner_ ? std::string() : prefix_;
  }

  std::string read_message(std::string_view& input) {
    std::string_view bytes = take(input, left_);
    left_ -= bytes.size();
    if (!inner_) return std::string(bytes);
    for (std::string piece; !(piece = inner_->next(bytes)).empty();) {
      message_ += piece;
      if (message_.size() > kMaxMessageBytes) {
        throw protocol::HttpError("a compressed gRPC message holds over 16 MB");
      }
    }
    return {};
  }

  std::string end_message() {
    prefix_.clear();
    if (!inner_) return {};
    if (!std::exchange(inner_, nullptr)->is_complete()) refuse_damaged();
    std::string bytes(1, '\0');
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(message_.size() >> shift);
    return bytes += std::exchange(message_, {});
  }

  std::string coding_;
  std::string prefix_;
  std::size_t left_ = 0;
  std::unique_ptr<Decompressor> inner_;  // while a compressed message is read
  std::string message_;
};

}  // namespace

std::unique_ptr<Decompressor> decompressor_for(std::string_view coding) {
  if (coding == "gzip" || coding == "x-gzip" || coding == "deflate") {
    return std::make_unique<ZlibDecompressor>();
  }
  if (coding == "br") return std::make_unique<BrotliDecompressor>();
  if (coding == "zstd") return std::make_unique<ZstdDecompressor>();
  return nullptr;
}

std::unique_ptr<Decompressor> grpc_decompressor_for(std::string_view coding) {
  if (!decompressor_for(coding)) return nullptr;
  return std::make_unique<GrpcDecompressor>(coding);
}

}  // namespace corral::network
