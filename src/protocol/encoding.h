#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace corral::protocol {

std::string to_base64(std::string_view bytes);
std::string to_base64_url(std::string_view bytes);  // without padding, as in a JWT

// Reads the URL alphabet too. Padding is optional, and white space is passed over.
std::optional<std::string> from_base64(std::string_view text);

// Leaves only letters, digits and -._~ as they are.
std::string percent_encode(std::string_view text);

// Nothing if a % is not followed by two hexadecimal digits.
std::optional<std::string> percent_decode(std::string_view text);

// The same, but such a % stands for itself.
std::string percent_decode_leniently(std::string_view text);

}  // namespace corral::protocol
