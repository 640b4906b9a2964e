#pragma once

// Telling the user what is held, and asking what to keep.

#include <string>
#include <vector>

#include "host/locations.h"
#include "workspace/guard/result.h"

namespace corral::run {

// As the user would type it where corral was started.
std::string path_to_type(const std::string& path, const host::Locations& locations);

void report_held(const workspace::GuardResult& result, const host::Locations& locations,
                 const std::string& heading);

// On a terminal, shows each file's diff and asks. The files are held already, so the host is safe
// while it waits, and after Ctrl-C.
void offer_to_keep(const std::vector<workspace::HeldFile>& held, const host::Locations& locations);

// A name for the terminal of standard error that no later terminal has. Empty if it is none.
std::string name_own_terminal();
void write_to_terminal(const std::string& name, const std::string& text);

// Before a launch, for the files that earlier runs left held.
void remind_of_held(const host::Locations& locations);

}  // namespace corral::run
