#include "network/gateway/decompress.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "protocol/http.h"

namespace corral::network {
namespace {

std::string read_in_steps(Decompressor& decompressor, std::string_view bytes, std::size_t step) {
  std::string content;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    std::string_view input = bytes.substr(at, step);
    for (std::string piece; !(piece = decompressor.next(input)).empty();) content += piece;
  }
  return content;
}

std::string grpc_message(bool is_compressed, const std::string& bytes) {
  return std::string{static_cast<char>(is_compressed), 0, 0, 0, static_cast<char>(bytes.size())} +
         bytes;
}

// As one block of deflate that stores it.
std::string stored(const std::string& text) {
  const auto size = static_cast<char>(text.size());
  return std::string{1, size, 0, static_cast<char>(~size), '\xff'} + text;
}

TEST(Decompress, GrpcMessagesComeOutPlainHoweverTheyAreCut) {
  EXPECT_TRUE(rc::check([] {
    std::string sent;
    std::string plain;
    for (auto [is_compressed, text] :
         *rc::gen::arbitrary<std::vector<std::pair<bool, std::string>>>()) {
      sent += grpc_message(is_compressed, is_compressed ? stored(text) : text);
      plain += grpc_message(false, text);
    }
    const auto decompressor = grpc_decompressor_for("deflate");
    RC_ASSERT(read_in_steps(*decompressor, sent, *rc::gen::inRange<std::size_t>(1, 40)) == plain);
    RC_ASSERT(decompressor->is_complete());
  }));
}

TEST(Decompress, AStreamThatIsCutIsNotComplete) {
  const std::string whole = stored("some text");
  for (std::size_t size = 1; size <= whole.size(); ++size) {
    const auto decompressor = decompressor_for("deflate");
    read_in_steps(*decompressor, whole.substr(0, size), 3);
    EXPECT_EQ(decompressor->is_complete(), size == whole.size());
  }
}

TEST(Decompress, DamageIsAnError) {
  for (const char* coding : {"gzip", "br", "zstd"}) {
    EXPECT_THROW(read_in_steps(*decompressor_for(coding), std::string(64, '\xff'), 64),
                 protocol::HttpError);
  }
}

}  // namespace
}  // namespace corral::network
