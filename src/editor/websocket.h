#pragma once

// The part of RFC 6455 that /ide uses. Beast's stream cannot take over a socket on which another
// process has sent the request, and that is how the editor's token stays out of the filter.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace corral::editor {

inline constexpr std::string_view kTokenHeader = "x-claude-code-ide-authorization";

struct Frame {
  enum class Kind : std::uint8_t { More = 0, Text = 1, Binary = 2, Close = 8, Ping = 9, Pong = 10 };

  Kind kind = Kind::Text;
  bool is_last = true;
  std::string payload;
  std::size_t size = 0;  // on the wire
};

// Nothing until all of it is there. Throws for an extension's bits, and past kMaxMessageBytes.
std::optional<Frame> read_frame(std::string_view bytes);

// A client masks its frames, and a server does not.
std::string write_frame(Frame::Kind kind, std::string_view payload, bool masked);

std::string upgrade_request(std::uint16_t port, std::string_view token);
std::string upgrade_response(std::string_view key, bool names_protocol);

}  // namespace corral::editor
