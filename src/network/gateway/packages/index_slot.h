#pragma once

#include <memory>

#include "network/gateway/task.h"

namespace corral::network {

inline constexpr std::size_t kMaxIndexesHeld = 8;

// A list of versions is held whole, so only a few may be at once. Waits for a turn, which lasts
// until the result is dropped.
Task<std::shared_ptr<void>> take_index_slot();

}  // namespace corral::network
