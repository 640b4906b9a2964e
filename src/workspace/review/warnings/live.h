#pragma once

#include <string>
#include <vector>

#include "host/locations.h"

namespace corral::workspace {

// The reviewer's flags for a live run, whose changes are in the project already.
class LiveWarnings {
 public:
  // Before the command starts: what is new is judged against the commit that is checked out now.
  LiveWarnings(const host::Locations& locations, bool masks);

  // Whole lines for standard error, or nothing. `changed` is relative to the project. It runs git
  // only if there is something to point out, or a great deal has changed.
  [[nodiscard]] std::string describe(std::vector<std::string> changed) const;

 private:
  const host::Locations& locations_;
  bool masks_;  // so a build may have put a placeholder into its output
  std::string git_folder_;
  std::string common_folder_;
  std::string commit_;
};

}  // namespace corral::workspace
