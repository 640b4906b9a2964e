#pragma once

// Says what a command lacked where no rule refused it in so many words, and corrects the flag that
// is suggested where one did. The network's events pass through here on their way to the record.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "plan/plan.h"
#include "record/event.h"
#include "record/notices.h"
#include "sandbox/activity.h"
#include "workspace/guard/file_state.h"
#include "workspace/review/warnings/host_edits.h"

namespace corral::run {

class Hints final : public record::EventSink {
 public:
  Hints(const plan::Plan& plan, record::EventSink& record, EventLoop& loop, bool quiet);

  void add(const record::Event& event) override;

  // `activity` may be null. It is used until stop().
  void start(sandbox::Activity* activity, host::Environment inside);
  // For a reviewed run.
  void watch_for_host_edits();
  void stop();
  void note_published(std::uint16_t inside) { published_.insert(inside); }
  // When the command has ended, and before the record is closed.
  void finish(int exit_status);
  // Once the terminal is the user's again.
  void conclude() const;

 private:
  struct Purpose {
    std::uint16_t port = 0;
    bool is_background = false;
    EventLoop::Clock::time_point found;
  };

  void refine(record::Event& event);
  const Purpose& purpose_of(const std::string& host);
  [[nodiscard]] bool is_agent(const std::vector<std::string>& command) const;
  void look(EventLoop::Clock::duration pause);
  void note_server(std::uint16_t port);
  void note_variables(bool failed);
  void note_programs(const std::set<std::string>& words);
  void note_covers(const std::set<std::string>& words);
  void note_git_folder();
  void note_folder_remotes();
  void note_host_edit(const std::string& path);
  void note(const Error& hint);
  void note_at_once(const Error& hint);

  const plan::Plan& plan_;
  record::EventSink& record_;
  EventLoop& loop_;
  bool quiet_;
  workspace::FileMoment start_;
  host::Environment inside_;  // with the placeholders of secrets
  sandbox::Activity* activity_ = nullptr;
  EventLoop::Wait next_look_;
  std::map<std::string, Purpose> purposes_;
  int inspections_ = 0;
  std::set<std::string> executed_;  // under `trace`
  sandbox::PortSet last_listening_;
  sandbox::PortSet ever_listening_;
  sandbox::PortSet published_;
  sandbox::PortSet servers_;
  sandbox::PortSet missed_;
  std::vector<Error> unsaid_;
  record::Notices notices_;
  EventLoop::Wait start_of_watch_;
  std::optional<workspace::HostEditWatch> host_edits_;
};

}  // namespace corral::run
