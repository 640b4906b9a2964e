#pragma once

#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace corral {

// The number that the text begins with, if there is one and it fits.
template <std::integral Number>
std::optional<Number> number_at_start(std::string_view text, int base = 10) {
  Number number = 0;
  const std::errc problem =
      std::from_chars(text.data(), text.data() + text.size(), number, base).ec;
  return problem == std::errc() ? std::optional(number) : std::nullopt;
}

std::string count_of(std::size_t count, std::string_view noun);  // "2 files"

std::uint64_t random_bits();

}  // namespace corral
