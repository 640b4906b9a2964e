#pragma once

// Advice that is given once in a project, and again only when it changes.

#include <string>
#include <string_view>

#include "host/locations.h"

namespace corral::record {

inline constexpr const char* kSaidFolder = "said";  // in the project's state

// True unless `text` is what was last said on this topic, which it then becomes. The topic is a
// file's name. An empty text is never news, and makes the next one news again.
bool is_news(const host::Locations& locations, std::string_view topic, const std::string& text);

}  // namespace corral::record
