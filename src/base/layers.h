#pragma once

#include <string_view>

namespace corral {

// Always false. The tests link a second binary with a version of their own, which leaves out one
// layer at a time to show that its absence is noticed.
bool is_dropped(std::string_view layer);

}  // namespace corral
