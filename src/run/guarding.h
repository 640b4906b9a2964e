#pragma once

// The supervisor's side of live mode's guard: when it works, and what the user is told.

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "base/event_loop.h"
#include "plan/plan.h"
#include "record/notices.h"
#include "record/run_record.h"
#include "sandbox/command_streams.h"
#include "workspace/guard/live_guard.h"
#include "workspace/review/warnings/live.h"

namespace corral {

class Guarding {
 public:
  Guarding(const Plan& plan, RunRecord& record) : plan_(plan), record_(record) {}
  Guarding(const Guarding&) = delete;
  Guarding& operator=(const Guarding&) = delete;
  ~Guarding();  // after the sandbox has gone: it sweeps for a run that failed

  // Just before the launch. Gives `spec` with the guard's folders, and puts the sandbox's end of
  // the guard's link in `streams`. This and start() throw to refuse the launch.
  [[nodiscard]] LaunchSpec prepare(LaunchSpec spec, CommandStreams& streams);
  void start(EventLoop& loop, std::function<void()> end_the_command);

  // Before corral stops itself, and before it lets the command go on.
  void note_pause();

  // When no process of the command is left, and the record is still open.
  void sweep(bool quiet, const std::function<void()>& has_written);

  // When the terminal is the user's again.
  void conclude(bool quiet);

 private:
  void record(const HeldFile& file);
  void tell(const HeldFile& file);
  void report_remotes() const;

  const Plan& plan_;
  RunRecord& record_;
  Notices notices_;
  std::optional<LiveGuard> guard_;
  std::optional<LiveFlags> flags_;
  GuardResult result_;
  std::set<std::string> recorded_;
  std::size_t told_ = 0;
  bool was_overwhelmed_ = false;
};

// Does the sweeps that killed runs owe, and says what they held.
void finish_owed_sweeps();

}  // namespace corral
