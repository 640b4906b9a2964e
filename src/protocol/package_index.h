#pragma once

// A registry's list of one package's versions, less those that are too new.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace corral::protocol {

using UnixSeconds = std::int64_t;

inline constexpr std::size_t kMaxIndexDepth = 128;

struct AgedIndex {
  std::string text;
  std::size_t hidden = 0;
  std::size_t kept = 0;
  // By version for npm, and by file name for PyPI. What has no date is hidden, and is not here.
  std::map<std::string, UnixSeconds> published;
};

// Nothing if the text is not such a list. `latest` falls back to the highest release that is left.
std::optional<AgedIndex> age_npm_index(std::string_view json, UnixSeconds cutoff);

// Reads PEP 700's JSON, and writes either that or PEP 503's HTML.
enum class PythonIndexForm { Json, Html };
std::optional<AgedIndex> age_python_index(std::string_view json, UnixSeconds cutoff,
                                          PythonIndexForm form);

// "2024-05-01T10:00:00.123Z", and "Wed, 01 May 2024 10:00:00 GMT".
std::optional<UnixSeconds> parse_iso_time(std::string_view text);
std::optional<UnixSeconds> parse_http_time(std::string_view text);

}  // namespace corral::protocol
