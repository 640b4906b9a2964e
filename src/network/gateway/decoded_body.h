#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "network/gateway/body_reader.h"
#include "network/gateway/decompress.h"

namespace corral::network {

// A compressed body, read as its content in constant memory.
class DecodedBody final : public BodyReader {
 public:
  DecodedBody(BodyReader& from, std::unique_ptr<Decompressor> decompressor)
      : from_(from), decompressor_(std::move(decompressor)) {}

  std::string take() override;
  Task<> await_more() override;
  [[nodiscard]] bool is_whole() const override { return starved_ && from_.is_whole(); }
  [[nodiscard]] const std::vector<protocol::HttpField>& trailers() const override {
    return from_.trailers();
  }

 private:
  BodyReader& from_;
  std::unique_ptr<Decompressor> decompressor_;
  std::string input_;
  std::size_t used_ = 0;
  bool starved_ = false;
};

}  // namespace corral::network
