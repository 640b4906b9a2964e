#pragma once

// Classes of ASCII characters, whatever the locale.

#include <algorithm>
#include <string_view>

namespace corral {

constexpr bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}
constexpr bool is_capital(char letter) {
  return letter >= 'A' && letter <= 'Z';
}

constexpr bool is_alphanumeric(char letter) {
  return is_digit(letter) || is_capital(letter) || (letter >= 'a' && letter <= 'z');
}

// Not empty, and nothing but letters, digits and `signs`.
constexpr bool is_word_with(std::string_view text, std::string_view signs) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return is_alphanumeric(letter) || signs.find(letter) != std::string_view::npos;
  });
}

}  // namespace corral
