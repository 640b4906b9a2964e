#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/fd.h"
#include "plan/plan.h"
#include "workspace/review/stage/originals.h"
#include "workspace/review/stage/review.h"

namespace corral::workspace {

// A reviewed run's hold on its review, from before the launch until the command has ended.
class Staging {
 public:
  struct Options {
    bool keeps_installs = false;
    std::string snapshot;  // the folder of one to fork
  };

  // Begins a review, or takes up the pending one of the run's name.
  Staging(const plan::Plan& plan, const std::string& run_id, bool quiet, Options options);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();  // a new review whose command never started is removed

  [[nodiscard]] const plan::Plan& staged_plan() const { return plan_; }

  void note_launch();

  // Puts the changes on the disk and lets go of the review. Returns what to tell the user.
  std::vector<Error> finish(bool quiet);

  // Before that: drops the review, unless earlier runs have a part in it.
  void discard();

 private:
  void begin(const plan::Plan& plan, const std::string& run_id, bool quiet);
  void take_up(const plan::Plan& plan, const std::string& run_id, bool quiet);
  void stage_folders(const plan::Plan& plan, bool quiet);
  std::vector<Error> conclude();
  Error conclude_without_changes();

  Options options_;
  plan::Plan plan_;
  Review review_;
  std::optional<RecentFileReader> recent_;
  Fd lock_;
  bool is_unused_ = false;
};

}  // namespace corral::workspace
