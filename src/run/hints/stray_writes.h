#pragma once

// The folders above a project in the home are those of the private home, so a write to `../x`
// succeeds and never reaches the host.

#include <string>
#include <vector>

#include "base/error.h"
#include "plan/plan.h"
#include "workspace/guard/file_state.h"

namespace corral::run {

// How to copy `kept` to its place at `path`, with the guarded files that this would bring.
std::vector<Fix> ways_to_fetch(const std::string& kept, const std::string& path);

// What was written beside the project since `start`, with the way to fetch it, and the git
// worktrees that were left without a folder on the host.
std::vector<Error> find_stray_writes(const plan::Plan& plan, workspace::FileMoment start);

}  // namespace corral::run
