#pragma once

// Messages of any length over a blocking Channel.

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/channel.h"

namespace corral {

inline constexpr std::size_t kMaxLongMessageBytes = 256 << 20;

// False if the channel is closed or has failed.
[[nodiscard]] bool send_long(const Channel& channel, std::string_view bytes);

// Nothing in those cases too, and if the message is over the limit or a part of it is late.
std::optional<std::string> receive_long(const Channel& channel,
                                        std::optional<std::chrono::milliseconds> patience = {});

}  // namespace corral
