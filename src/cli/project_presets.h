#pragma once

// What a project's toolchains call for, and the user's answer about it: download-only presets, the
// user's own registries, and the host's caches.

#include <string>
#include <vector>

#include "cli/request.h"

namespace corral::cli {

// Judged by the names of files at the project's top and, if asked, in the folders just below.
std::vector<std::string> presets_of_project(const host::Locations& locations, bool with_subfolders);

// Adds what the user has let this project's agents use.
void apply_accepted_presets(Request& request);

// On a terminal, asks about what the user has not answered for yet, and remembers the answer.
void offer_presets(Request& request);

}  // namespace corral::cli
