#include "editor/websocket.h"

#include <fmt/format.h>

#include <boost/beast/core/detail/sha1.hpp>

#include "base/error.h"
#include "base/numbers.h"
#include "editor/message.h"
#include "protocol/encoding.h"

namespace corral::editor {
namespace {

constexpr std::size_t kMaskBytes = 4;
constexpr unsigned kTopBit = 0x80;
constexpr std::size_t kTwoByteLength = 126;
constexpr std::size_t kEightByteLength = 127;

std::string big_endian(std::uint64_t number, std::size_t bytes) {
  std::string text;
  while (bytes-- > 0) text.push_back(static_cast<char>(number >> (8 * bytes)));
  return text;
}

std::string with_mask(std::string_view payload, std::string_view mask) {
  std::string text(payload);
  for (std::size_t at = 0; !mask.empty() && at < text.size(); ++at)
    text[at] = static_cast<char>(text[at] ^ mask[at % kMaskBytes]);
  return text;
}

}  // namespace

std::optional<Frame> read_frame(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  const auto byte = [&](std::size_t at) { return static_cast<std::uint8_t>(bytes[at]); };
  if ((byte(0) & 0x70) != 0) throw Error("a WebSocket frame uses an extension");
  std::size_t length = byte(1) & ~kTopBit;
  std::size_t mask_at = 2;
  if (length >= kTwoByteLength) mask_at += length == kTwoByteLength ? 2 : 8;
  const std::size_t head = mask_at + ((byte(1) & kTopBit) != 0 ? kMaskBytes : 0);
  if (bytes.size() < head) return std::nullopt;
  if (mask_at > 2) length = 0;
  for (std::size_t at = 2; at < mask_at; ++at) length = length << 8 | byte(at);
  if (length > kMaxMessageBytes) throw Error("a message is larger than 32 MiB");
  if (bytes.size() < head + length) return std::nullopt;
  return Frame{static_cast<Frame::Kind>(byte(0) & 0x0f), (byte(0) & kTopBit) != 0,
               with_mask(bytes.substr(head, length), bytes.substr(mask_at, head - mask_at)),
               head + length};
}

std::string write_frame(Frame::Kind kind, std::string_view payload, bool masked) {
  std::string frame = big_endian(kTopBit | static_cast<unsigned>(kind), 1);
  const std::size_t flag = masked ? kTopBit : 0;
  if (payload.size() < kTwoByteLength) {
    frame += big_endian(flag | payload.size(), 1);
  } else if (payload.size() <= UINT16_MAX) {
    frame += big_endian(flag | kTwoByteLength, 1) + big_endian(payload.size(), 2);
  } else {
    frame += big_endian(flag | kEightByteLength, 1) + big_endian(payload.size(), 8);
  }
  const std::string mask = masked ? big_endian(random_bits(), kMaskBytes) : "";
  return frame + mask + with_mask(payload, mask);
}

std::string upgrade_request(std::uint16_t port, std::string_view token) {
  return fmt::format(
      "GET / HTTP/1.1\r\nHost: 127.0.0.1:{}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
      "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: mcp\r\nSec-WebSocket-Key: {}\r\n"
      "{}: {}\r\n\r\n",
      port, protocol::to_base64(big_endian(random_bits(), 8) + big_endian(random_bits(), 8)),
      kTokenHeader, token);
}

std::string upgrade_response(std::string_view key, bool names_protocol) {
  namespace sha1 = boost::beast::detail;
  const std::string salted = std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::string digest(sha1::sha1_context::digest_size, '\0');
  sha1::sha1_context context{};
  sha1::init(context);
  sha1::update(context, salted.data(), salted.size());
  sha1::finish(context, digest.data());
  return fmt::format(
      "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
      "Sec-WebSocket-Accept: {}\r\n{}\r\n",
      protocol::to_base64(digest), names_protocol ? "Sec-WebSocket-Protocol: mcp\r\n" : "");
}

}  // namespace corral::editor
