#pragma once

// The ways out of a conflict. None writes to the project: each gives the change its new content.

#include <cstdint>
#include <optional>
#include <string>

#include "workspace/review/stage/pending.h"

namespace corral::workspace {

enum class OnConflict : std::uint8_t { Leave, Overwrite, Markers, MergeTool };

// Both versions in one text. Nothing unless both sides have a text that may be merged.
std::optional<std::string> marked_text(PendingChanges& pending, const FileChange& change);

// Takes the conflict off the change, if that way can.
bool resolve_conflict(PendingChanges& pending, FileChange& change, OnConflict way);

}  // namespace corral::workspace
