#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace corral {

struct UtcTime {
  std::chrono::sys_seconds time;
  std::string rest;  // what the format left unread, such as a fraction or a zone
};

// Reads the start of the text as strptime does, and takes it for UTC.
std::optional<UtcTime> parse_utc(std::string_view text, const char* format = "%Y-%m-%dT%H:%M:%S");

}  // namespace corral
