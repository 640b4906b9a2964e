#include "protocol/encoding.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cstdint>

#include "base/letters.h"

namespace corral::protocol {
namespace {

constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr std::uint8_t kNotADigit = 64;
constexpr std::uint8_t kSpace = 65;

constexpr std::array<std::uint8_t, 256> kBase64Values = [] {
  std::array<std::uint8_t, 256> values{};
  values.fill(kNotADigit);
  for (std::uint8_t value = 0; value < 64; ++value) values[kBase64Digits[value]] = value;
  values['-'] = 62;
  values['_'] = 63;
  for (const char space : {' ', '\t', '\r', '\n'}) values[space] = kSpace;
  return values;
}();

}  // namespace

// Both directions write in place, as an agent's launch takes every root certificate through them.
std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '=');
  char* next = text.data();
  std::uint32_t bits = 0;
  int count = 0;
  for (const unsigned char byte : bytes) {
    bits = bits << 8 | byte;
    for (count += 8; count >= 6; count -= 6) *next++ = kBase64Digits[bits >> (count - 6) & 63];
  }
  if (count > 0) *next = kBase64Digits[bits << (6 - count) & 63];
  return text;
}

std::string to_base64_url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::erase(text, '=');
  for (char& digit : text) {
    if (digit == '+') digit = '-';
    if (digit == '/') digit = '_';
  }
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size() / 4 * 3 + 2, '\0');
  char* next = bytes.data();
  std::uint32_t bits = 0;
  int count = 0;
  for (const unsigned char digit : text.substr(0, text.find_last_not_of("= \t\r\n") + 1)) {
    const std::uint8_t value = kBase64Values[digit];
    if (value == kNotADigit) return std::nullopt;
    if (value == kSpace) continue;
    bits = bits << 6 | value;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    *next++ = static_cast<char>(bits >> count);
  }
  if (count == 6) return std::nullopt;
  bytes.resize(next - bytes.data());
  return bytes;
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    if (is_word_with({&letter, 1}, "-._~")) {
      encoded += letter;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
  }
  return encoded;
}

std::optional<std::string> percent_decode(std::string_view text) {
  std::string bytes;
  for (std::size_t index = 0; index < text.size(); ++index) {
    auto byte = static_cast<std::uint8_t>(text[index]);
    if (byte == '%') {
      const std::string_view digits = text.substr(index + 1, 2);
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
      if (end - digits.data() != 2) return std::nullopt;
      index += 2;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string percent_decode_leniently(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const std::optional<std::string> escaped =
        text[0] == '%' ? percent_decode(text.substr(0, 3)) : std::nullopt;
    bytes += escaped ? escaped->front() : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return bytes;
}

}  // namespace corral::protocol
