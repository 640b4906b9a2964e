#pragma once

// The supervisor's side of live mode's guard: when it works, and what the user is told.

#include <functional>
#include <map>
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

namespace corral::run {

class Guarding {
 public:
  Guarding(const plan::Plan& plan, record::RunRecord& record) : plan_(plan), record_(record) {}
  Guarding(const Guarding&) = delete;
  Guarding& operator=(const Guarding&) = delete;
  ~Guarding();  // after the sandbox has gone: it sweeps for a run that failed

  // Just before the launch. Gives `spec` with the guard's folders, and puts the sandbox's end of
  // the guard's link in `streams`. This and start() throw to refuse the launch.
  [[nodiscard]] plan::LaunchSpec prepare(plan::LaunchSpec spec, sandbox::CommandStreams& streams);
  void start(EventLoop& loop, std::function<void()> end_the_command);

  [[nodiscard]] bool has_copies() const { return guard_ && plan_.workspace.guard.has_copies; }

  // After start(): as LiveGuard::add_roots(), also in a run that has had nothing to guard.
  std::vector<std::string> add_roots(const plan::GuardSpec& more,
                                     const std::function<void()>& show);

  // Before corral stops itself, and before it lets the command go on.
  void note_pause();

  // When no process of the command is left, and the record is still open.
  void sweep(bool quiet, const std::function<void()>& has_written);

  // When the terminal is the user's again.
  void conclude(bool quiet);

 private:
  std::vector<std::string> start_guard();
  void record(const workspace::HeldFile& file);
  void tell(const workspace::HeldFile& file);
  void report_remotes() const;
  void report_released(const host::Locations& locations) const;

  const plan::Plan& plan_;
  record::RunRecord& record_;
  EventLoop* loop_ = nullptr;
  std::function<void()> end_the_command_;
  record::Notices notices_;
  std::optional<workspace::LiveGuard> guard_;
  std::optional<workspace::LiveWarnings> flags_;
  workspace::GuardResult result_;
  std::set<std::string> recorded_;
  std::size_t told_ = 0;
  std::map<std::string, std::string> told_of_;  // by path, where it lies as it was taken
  bool was_overwhelmed_ = false;
};

// Does the sweeps that killed runs owe, and says what they held.
void finish_owed_sweeps();

}  // namespace corral::run
