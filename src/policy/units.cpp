#include "policy/units.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "base/text.h"
#include "policy/suggest.h"

namespace corral::policy {
namespace {

struct Unit {
  std::string_view spellings;
  double factor;
};

constexpr std::array<Unit, 5> kSizeUnits = {{
    {"b byte bytes", 1},
    {"k kb ki kib", 0x1p10},
    {"m mb mi mib", 0x1p20},
    {"g gb gi gib", 0x1p30},
    {"t tb ti tib", 0x1p40},
}};

constexpr std::array<Unit, 5> kTimeUnits = {{
    {"ms", 1},
    {"s sec secs second seconds", 1e3},
    {"m min mins minute minutes", 60e3},
    {"h hr hrs hour hours", 3600e3},
    {"d day days", 86400e3},
}};

constexpr double kLargestSize = 0x1p50;
constexpr double kSmallestBareSize = 0x1p20;  // "512" is far more likely to mean megabytes
constexpr double kLongestTime = 3650 * 86400e3;

std::string_view take_while(std::string_view& text, std::string_view letters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
  text = trim(text.substr(taken.size()));
  return taken;
}

// Not from_chars(), whose library code links libm. corral never leaves the C locale.
std::optional<double> take_number(std::string_view& text) {
  const std::string digits(take_while(text, "0123456789."));
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  if (digits.empty() || *end != '\0') return std::nullopt;
  return number;
}

std::optional<double> take_unit(std::string_view& text, const std::array<Unit, 5>& units) {
  const std::string_view word = take_while(text, "abcdefghijklmnopqrstuvwxyz");
  for (const Unit& unit : units) {
    if (std::ranges::count(split(unit.spellings, ' '), word) > 0) return unit.factor;
  }
  return std::nullopt;
}

std::optional<double> read_bytes(std::string_view text) {
  const std::optional<double> number = take_number(text);
  if (!number) return std::nullopt;
  if (text.empty()) return *number < kSmallestBareSize ? std::nullopt : number;
  const std::optional<double> factor = take_unit(text, kSizeUnits);
  if (!factor || !text.empty()) return std::nullopt;
  return *number * *factor;
}

std::optional<double> read_milliseconds(std::string_view text) {
  double total = 0;
  for (bool first = true; !text.empty(); first = false) {
    const std::optional<double> number = take_number(text);
    const std::optional<double> factor = first && text.empty() ? 1e3 : take_unit(text, kTimeUnits);
    if (!number || !factor) return std::nullopt;
    total += *number * *factor;
  }
  return total;
}

}  // namespace

std::uint64_t parse_size(std::string_view text, const Origin& origin) {
  const std::optional<double> bytes = read_bytes(lowercase(trim(text)));
  if (!bytes || *bytes < 1 || *bytes > kLargestSize) {
    throw error_at(origin, in_quotes(text) + " is not a size with a unit, from 1B to 1024TB",
                   {{"for example", "512MB or 1.5GB"}});
  }
  return static_cast<std::uint64_t>(*bytes);
}

std::chrono::milliseconds parse_duration(std::string_view text, const Origin& origin) {
  const std::optional<double> time = read_milliseconds(lowercase(trim(text)));
  if (!time || *time < 1 || *time > kLongestTime) {
    throw error_at(origin, in_quotes(text) + " is not a time from 1ms to 3650d",
                   {{"for example", "90s, 2m30s or 1.5h"}});
  }
  // Not llround(): loading libm would slow every launch.
  return std::chrono::round<std::chrono::milliseconds>(
      std::chrono::duration<double, std::milli>(*time));
}

std::uint32_t parse_count(std::string_view text, const Origin& origin) {
  std::string_view rest = trim(text);
  const std::optional<double> count = take_number(rest);
  // "1.024" may mean 1024, so only ".0" is let through.
  const bool whole = text.find('.') == std::string_view::npos || trim(text).ends_with(".0");
  if (!count || !rest.empty() || !whole || *count < 1 || *count > INT32_MAX) {
    throw error_at(origin, in_quotes(text) + " is not a whole number from 1 to 2147483647",
                   {{"write digits only", "1024"}});
  }
  return static_cast<std::uint32_t>(*count);
}

}  // namespace corral::policy
