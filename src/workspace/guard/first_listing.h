#pragma once

// What the guard learns before the command starts, when all that it finds is the user's.

#include <set>
#include <string>

#include "workspace/guard/sweep.h"

namespace corral::workspace {

struct FirstListing {
  bool is_whole = false;
  EarlierListings bulk;  // the folders whose files the sweep need not date
  std::set<std::string> git_folders;
};

// A project's first run lists all of it. A later one lists a little, and looks at the guarded files
// that the last one knew.
FirstListing list_before_launch(const Baseline& baseline);

// If one of the known git configs says that its repository is bare: each relative core.hooksPath.
std::set<std::string> hook_folders_of_bare_repositories(const Baseline& baseline);

}  // namespace corral::workspace
