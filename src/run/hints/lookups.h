#pragma once

// A lookup names no port and no purpose. These are read off the command that asks.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace corral::run {

// The port at `host` that a command line seems to be after. Nothing if it gives no sign.
std::optional<std::uint16_t> port_in_command(const std::vector<std::string>& words,
                                             std::string_view host);

// The same from a text that holds HOST:PORT, or a URL whose scheme has a usual port.
std::optional<std::uint16_t> port_in_text(std::string_view text, std::string_view host);

}  // namespace corral::run
