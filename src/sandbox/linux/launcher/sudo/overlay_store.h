#pragma once

// The folders on the host behind a run with --sudo:
//
//   STATE/system.v1/skeleton-*, settings-*   the underlays
//   STATE/system.v1/scratch-*                the changes of a run that keeps none
//   PROJECT/installs.v1                      the changes of the project's runs
//
// Changes lie in upper/usr, upper/etc and so on. A run holds a lock on each folder that it uses,
// and any launch removes those in system.v1 that are neither locked nor current.

#include <string>
#include <vector>

#include "base/fd.h"
#include "plan/launch_spec.h"
#include "sandbox/linux/launcher/sudo/underlay.h"

namespace corral::sandbox {

// In the supervisor, for as long as the run lasts.
class OverlayStore {
 public:
  struct Paths {
    std::vector<std::string> lower;  // the topmost first
    std::string changes;             // holds upper/ and work/
  };

  explicit OverlayStore(const plan::LaunchSpec& spec);
  OverlayStore(const OverlayStore&) = delete;
  OverlayStore& operator=(const OverlayStore&) = delete;
  ~OverlayStore();

  [[nodiscard]] const Paths& paths() const { return paths_; }

 private:
  bool take_installs();
  void take_scratch();
  void take_underlay(const Underlay& underlay);
  void make_tops(int folder) const;

  const plan::LaunchSpec& spec_;
  const plan::SudoSpec& sudo_;
  Fd shared_;
  std::vector<Fd> locks_;
  std::string scratch_;
  Paths paths_;
};

}  // namespace corral::sandbox
