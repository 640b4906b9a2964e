#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace corral::network {

// Undoes one content coding, a bounded piece at a time. Throws HttpError for a damaged stream.
class Decompressor {
 public:
  static constexpr std::size_t kPieceBytes = 65536;

  virtual ~Decompressor() = default;

  // Takes what it can use off the front of `input`. Returns nothing only when it needs more.
  virtual std::string next(std::string_view& input) = 0;
  // Whether the stream may end here.
  [[nodiscard]] virtual bool is_complete() const = 0;
};

// For gzip, deflate, br or zstd, in lower case. Nothing for any other name.
std::unique_ptr<Decompressor> decompressor_for(std::string_view coding);

// gRPC compresses each message by itself. This gives them all uncompressed, and marked so.
std::unique_ptr<Decompressor> grpc_decompressor_for(std::string_view coding);

}  // namespace corral::network
