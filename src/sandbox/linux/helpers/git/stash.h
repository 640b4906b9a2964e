#pragma once

// If a denied file has the only change, `git stash` saves nothing, and the `git stash pop` that
// follows would take an older stash of the user's. So an empty one is put on top of that.

namespace corral::sandbox::help {

void watch_stash();

}  // namespace corral::sandbox::help
