#pragma once

// What `scan: mask`, `hide` and `refuse` make of a plan. `run`, `explain` and `export` all ask
// here.

#include <string>
#include <vector>

#include "plan/plan.h"
#include "workspace/scan/memory.h"
#include "workspace/scan/scan.h"

namespace corral::workspace {

struct SecretCovers {
  plan::Plan plan;                  // with the covers and their rows
  SecretFiles files;                // all that are covered
  std::vector<std::string> masked;  // shown with placeholders, or without git's credentials
  std::vector<std::string> denied;
  std::vector<FoundSecret> tracked;   // left as they are: the command could read them from git
  std::vector<std::string> readable;  // of those covered, what corral has read, less git's config
};

// Whether the scan leaves the path alone: the command does not see it, or a grant names the file.
bool is_passed_over(const plan::Plan& plan, const std::string& path);

// Scans the project. Throws if the launch is to be
// refused. Only a launch `remembers` its scan for the next. It leaves no thread behind.
[[nodiscard]] SecretCovers cover_secrets(plan::Plan plan, bool remembers = false);

// The first few, as the rows of a message.
std::vector<Fix> secret_rows(const std::vector<FoundSecret>& found,
                             const host::Locations& locations);

}  // namespace corral::workspace
