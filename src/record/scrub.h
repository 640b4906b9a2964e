#pragma once

// What is taken out of a run's text before it is stored.

#include <string>
#include <string_view>
#include <vector>

#include "record/event.h"

namespace corral::record {

// An IP address, or a name of letters, digits, dots, hyphens and underscores that could not be
// taken for a flag, a wildcard or a preset.
bool is_plain_host(std::string_view host);

// One flag and one value that a shell would only pass on, and that is no wildcard or range.
bool is_safe_to_paste(std::string_view fix);

// The event with its text cut to size, without its query (which often holds a token), and without a
// fix that the sandbox may have shaped.
Event scrub(Event event);

// The command cut to size, with the value of each NAME=VALUE left out.
std::vector<std::string> scrub(const std::vector<std::string>& command);

}  // namespace corral::record
