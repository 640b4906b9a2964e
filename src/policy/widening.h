#pragma once

#include <span>
#include <string>
#include <vector>

#include "policy/key.h"

namespace corral::policy {

// Each setting of `layer` that is not sure to narrow `below`, in words, in the order of the file.
// `below` is the merged lower layers, with the default limits filled in.
std::vector<Setting<std::string>> find_widenings(const Layer& layer, const Layer& below,
                                                 const Folders& folders,
                                                 std::span<const PolicyKey> keys = key_table());

}  // namespace corral::policy
