#pragma once

#include <chrono>
#include <string_view>

namespace corral::protocol {

// How long the gateway goes on sending what the command wrote before it ended.
inline constexpr std::chrono::seconds kLastUploadsTimeout(10);
inline constexpr std::string_view kLastUploadCut =
    "10 seconds after the command's end, its peer had not taken all that was sent";

}  // namespace corral::protocol
