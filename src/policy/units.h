#pragma once

// Numbers as people write them. Each is above zero, or an Error names the origin.

#include <chrono>
#include <cstdint>
#include <string_view>

#include "policy/origin.h"

namespace corral::policy {

// "512M", "1 gb", "1.5GiB": all in powers of 1024.
std::uint64_t parse_size(std::string_view text, const Origin& origin);

// "500ms", "2m30s", "1.5 hours". A bare number is seconds.
std::chrono::milliseconds parse_duration(std::string_view text, const Origin& origin);

std::uint32_t parse_count(std::string_view text, const Origin& origin);

}  // namespace corral::policy
