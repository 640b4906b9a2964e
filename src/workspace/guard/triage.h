#pragma once

// What becomes of each suspect. It is left alone if the host can be shown to have written it, or if
// its content is approved. Any other is taken off the host.

#include <chrono>
#include <map>
#include <set>
#include <string>

#include "workspace/guard/covers.h"
#include "workspace/guard/diversions.h"
#include "workspace/guard/unlocker.h"

namespace corral::workspace {

class Triage {
 public:
  using Suspects = std::map<std::string, Suspect>;

  Triage(GuardState& state, Covers& covers, Diversions& diversions)
      : state_(state), covers_(covers), diversions_(diversions) {}

  // While the command runs. It gives the origins that need another look.
  std::set<std::string> handle(const Suspects& suspects, bool host_git_works);

  // Once no process of the run is left. False if that changed nothing.
  bool settle(const Suspects& suspects, Unlocker& unlocker);

  bool hold(Suspect suspect, Unlocker& unlocker, bool is_retry = false);

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_hosts(const Suspect& suspect);
  Approvals::Answer excuse(const Suspect& suspect);
  [[nodiscard]] bool can_divert(const Suspect& suspect) const;
  bool must_wait(const Suspect& suspect, Approvals::Answer answer, bool host_git_works);
  [[nodiscard]] bool must_stay_a_file(const std::string& path) const;
  void take_off(const Suspect& suspect);

  GuardState& state_;
  Covers& covers_;
  Diversions& diversions_;
  struct Wait {
    Clock::time_point began;
    Clock::time_point last_seen;
  };

  std::map<std::string, Wait> waiting_;
  std::map<std::string, int> tries_;
  bool is_last_ = false;
};

}  // namespace corral::workspace
