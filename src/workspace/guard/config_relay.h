#pragma once

// On macOS no copy can take the place of a git config, which is read-only there. The sandbox's git
// is profiles/seatbelt/git.sh, which changes a copy of its own and asks for that to be saved.

#include <map>
#include <string>

#include "workspace/guard/copy_pair.h"

namespace corral::workspace {

class ConfigRelay {
 public:
  // Puts that script in the run's shared folder, with the list of the configs that it may ask
  // about.
  explicit ConfigRelay(GuardState& state);

  // Gives the host the harmless changes in the folder of this request, and holds the rest.
  // Answers "0", or why some are not saved.
  std::string save(const std::string& token, const std::string& path);

  // Once no process of the run is left.
  void finish();

 private:
  CopyPair& pair_for(const std::string& path);

  GuardState& state_;
  std::map<std::string, CopyPair> pairs_;  // each copy has all that the command has asked for
};

}  // namespace corral::workspace
