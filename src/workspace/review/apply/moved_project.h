#pragma once

// A project's state folder is named after its path, so a renamed project has a new one.

#include <string>
#include <string_view>
#include <vector>

#include "host/locations.h"
#include "workspace/review/stage/review.h"

namespace corral::workspace {

// Takes over the reviews that were made of this folder under another path, with what undo needs.
// A copy of a project is another folder, so its review comes only if `named` is its id and
// its own folder is gone. Those of an earlier folder at this path are sent after it, or reported.
void adopt_moved_reviews(const host::Locations& locations, std::string_view named = "");

// The pending reviews of projects that are gone.
std::vector<Review> list_stranded_reviews(const host::Locations& locations);

}  // namespace corral::workspace
