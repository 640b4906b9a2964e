#include "protocol/token_scrubber.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace corral::protocol {
namespace {

constexpr std::size_t kRecentBytes = 32;  // more than any name below
constexpr auto kTokenKeys = std::to_array<std::string_view>({"temp_clone_token", "tempCloneToken"});
constexpr auto kLinkKeys = std::to_array<std::string_view>(
    {"download_url", "raw_url", "tarball_url", "zipball_url", "tarballUrl", "zipballUrl"});
constexpr auto kTokenParameters =
    std::to_array<std::string_view>({"?token=", "&token=", "\\u0026token="});

}  // namespace

void TokenScrubber::read_outside(char letter) {
  if (letter == '"') {
    in_string_ = true;
    in_token_ = value_ == Value::Token;
    recent_.clear();
  } else if (letter == ':') {
    value_ = std::ranges::count(kTokenKeys, recent_) > 0  ? Value::Token
             : std::ranges::count(kLinkKeys, recent_) > 0 ? Value::Link
                                                          : Value::Other;
  } else if (letter > ' ') {
    value_ = Value::Other;
  }
}

bool TokenScrubber::hides(char letter) {
  if (!in_string_) {
    read_outside(letter);
    return false;
  }
  const bool was_escaped = std::exchange(escaped_, !escaped_ && letter == '\\');
  if (letter == '"' && !was_escaped) {
    in_string_ = false;
    value_ = Value::Other;
    return false;
  }
  if (recent_.size() == 2 * kRecentBytes) recent_.erase(0, kRecentBytes);
  recent_ += letter;
  if (value_ != Value::Link) return in_token_;
  if (letter == '&' || letter == '\\') in_token_ = false;
  const auto is_named = [&](std::string_view name) { return recent_.ends_with(name); };
  return std::exchange(in_token_, in_token_ || std::ranges::any_of(kTokenParameters, is_named));
}

std::string TokenScrubber::feed(std::string json) {
  for (char& letter : json) {
    if (hides(letter)) letter = '*';
  }
  return json;
}

}  // namespace corral::protocol
