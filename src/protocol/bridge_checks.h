#pragma once

// What a bridge accepts from the sandbox.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace corral::protocol {

inline constexpr std::size_t kMaxLinkBytes = 4096;

// "commit: SUBJECT" or "tag NAME", if the text is what git has signed for one of them.
std::optional<std::string> describe_signable(std::string_view payload);

struct WebLink {
  std::string host;  // with its port, if it has one
  // If the link, or the `redirect_uri` of a login, leads to a port on the loopback.
  std::uint16_t loopback_port = 0;
};

// Nothing unless it is an http or https address in plain ASCII, whose host every browser reads in
// the same way.
std::optional<WebLink> read_web_link(std::string_view link);

}  // namespace corral::protocol
