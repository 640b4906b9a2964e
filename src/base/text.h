#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace corral {

// The text with control characters, invalid UTF-8 and invisible or bidirectional marks written as
// \xNN, so that it stays text on a terminal.
std::string printable(std::string_view text);

// One word for a shell command that the user may paste.
std::string shell_quote(std::string_view word);

std::string lowercase(std::string_view text);  // ASCII only
std::string_view trim(std::string_view text);

// The non-empty pieces between separators.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

}  // namespace corral
