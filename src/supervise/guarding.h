#pragma once

// The supervisor's side of live mode's guard: when it works, and what the user is told and asked.

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/event_loop.h"
#include "confine/saved_config.h"
#include "plan/plan.h"
#include "record/run_record.h"
#include "workspace/flags/live.h"
#include "workspace/guard/live_guard.h"

namespace corral {

class Guarding {
 public:
  Guarding(const Plan& plan, RunRecord& record) : plan_(plan), record_(record) {}
  Guarding(const Guarding&) = delete;
  Guarding& operator=(const Guarding&) = delete;
  ~Guarding();  // after the sandbox has gone: it sweeps for a run that failed

  // Before the command starts. Throws to refuse the launch.
  void start(EventLoop& loop, std::function<void()> end_the_command);
  void note(const SavedConfig& change);

  // When no process of the command is left, and the record is still open.
  void sweep(bool quiet);

  // When the terminal is the user's again.
  void conclude(bool quiet);

 private:
  void report_configs(bool quiet) const;

  const Plan& plan_;
  RunRecord& record_;
  std::optional<LiveGuard> guard_;
  std::optional<LiveFlags> flags_;
  SweepResult result_;
  std::set<std::string> objections_;
  std::map<std::string, SavedConfig> saved_;  // the first text and the last
  bool was_overwhelmed_ = false;
};

// Does the sweeps that killed runs owe, and says what they held.
void finish_owed_sweeps();

}  // namespace corral
