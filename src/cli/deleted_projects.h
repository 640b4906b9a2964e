#pragma once

// The notes about a project that outlast `corral clean`, such as trust, go once its folder has.

#include <cstddef>
#include <set>
#include <string>

#include "host/locations.h"

namespace corral::cli {

class DeletedProjects {
 public:
  // A note is named by a hash of the project's path. This learns the paths, so it must come before
  // the records are removed.
  DeletedProjects(const host::Locations& locations, bool of_all_projects);

  // Spares a project that still has a state folder, with a pending review or a held file, say.
  // Returns how many it forgot.
  [[nodiscard]] std::size_t forget() const;

 private:
  void learn_paths_of(const std::string& project_state);

  const host::Locations& locations_;
  std::set<std::string> paths_;
};

}  // namespace corral::cli
