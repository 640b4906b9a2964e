#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace corral {

// The one reader for hostile bytes. Reading past the end gives zeros and empty text from then on,
// and ok() turns false, so a parser checks once, before it uses what it read.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) fail();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // Big-endian, from `width` bytes.
  template <std::unsigned_integral Number>
  Number number(std::size_t width = sizeof(Number)) {
    std::uint64_t value = 0;
    for (const char byte : take(width)) value = value << 8 | static_cast<unsigned char>(byte);
    return static_cast<Number>(value);
  }

  // Bytes that follow their length, which takes `width` bytes.
  std::string_view sized(std::size_t width = 4) { return take(number<std::uint32_t>(width)); }

  void fail() {
    ok_ = false;
    rest_ = {};
  }

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

// Writes what ByteReader reads.
class ByteWriter {
 public:
  template <std::unsigned_integral Number>
  ByteWriter& number(Number value, std::size_t width = sizeof(Number)) {
    while (width-- > 0) bytes_ += static_cast<char>(std::uint64_t{value} >> (8 * width));
    return *this;
  }

  ByteWriter& raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }

  ByteWriter& sized(std::string_view bytes, std::size_t width = 4) {
    return number(bytes.size(), width).raw(bytes);
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

}  // namespace corral
