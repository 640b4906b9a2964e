#include "base/utc_time.h"

#include <ctime>

namespace corral {

// Not by timegm, which wants the time zone's file.
std::optional<UtcTime> parse_utc(std::string_view text, const char* format) {
  using namespace std::chrono;
  const std::string whole(text);
  std::tm parts{};
  const char* end = strptime(whole.c_str(), format, &parts);
  if (end == nullptr) return std::nullopt;
  const sys_days date = year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday;
  return UtcTime{date + hours(parts.tm_hour) + minutes(parts.tm_min) + seconds(parts.tm_sec), end};
}

}  // namespace corral
