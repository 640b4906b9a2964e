#pragma once

#include <string>
#include <string_view>

#include "policy/origin.h"

namespace corral::policy {

// A file in UTF-8 or UTF-16 as UTF-8, with no byte order mark and "\n" at the ends of lines.
// Throws for control characters, at which a YAML parser may stop reading.
std::string decode_lines(std::string_view bytes, const Origin& file);

// The same for a policy, where the invisible marks that come with pasted text are refused too.
std::string decode_text(std::string_view bytes, const Origin& file);

}  // namespace corral::policy
