#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace corral::policy {

using Names = std::vector<std::string_view>;

// The known word that `word` is most likely a slip for.
std::optional<std::string_view> nearest_name(std::string_view word, const Names& known);

// "did you mean" with the known word nearest to `word`, or all the known words if none is near.
Fix suggest(std::string_view word, const Names& known);

// The word in quotes, cut short if it is long.
std::string in_quotes(std::string_view word);

}  // namespace corral::policy
