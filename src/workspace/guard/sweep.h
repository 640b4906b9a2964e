#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "workspace/guard/triage.h"

namespace corral::workspace {

// Folders as they were listed before the launch, by path.
using EarlierListings = std::map<std::string, FolderListing>;

struct ChangeListing {
  static constexpr std::size_t kMaxChanged = 100'000;

  std::string folder;                                // empty if no list is wanted
  std::function<bool(const struct stat&)> is_quiet;  // a folder in which nothing was written
};

struct Swept {
  // Files and links written since the start, from the folder that was asked for. Not those in a
  // .git or among installed packages.
  std::vector<std::string> changed;
  std::set<std::string> git_folders;
};

// Holds every guarded file that the run has planted. No process of the run may be left.
Swept sweep(GuardState& state, Triage& triage, const ChangeListing& listing = {},
            const EarlierListings& earlier = {});

}  // namespace corral::workspace
