#pragma once

// The supervisor's side of a run that an editor talks to. corral-editor reads the messages; this
// starts it, says what the sandbox has of a path, and keeps the log.

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/channel.h"
#include "base/event_loop.h"
#include "editor/link.h"
#include "plan/plan.h"
#include "record/event.h"

namespace corral::run {

class EditorBridge {
 public:
  // Where Claude Code's editors announce themselves, and the port of the one that started corral.
  struct LockFiles {
    std::string folder;
    std::string preferred_port;
  };

  // For an editor on two descriptors. Their numbers get pipes to the filter, for the command.
  EditorBridge(std::string_view role, int input, int output);
  // For /ide. It listens on the host's loopback, where a rule must let the sandbox reach port().
  EditorBridge();
  EditorBridge(const EditorBridge&) = delete;
  EditorBridge& operator=(const EditorBridge&) = delete;
  ~EditorBridge();

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] const std::string& pass() const { return pass_; }  // the token that it takes
  void look_in(LockFiles locks) { locks_ = std::move(locks); }
  // Before corral detaches, which closes its descriptors. prepare() opens the same port again.
  void close_port() { listener_.reset(); }

  // Before the launch. Adds what the agent needs to `spec`, or throws to refuse.
  void prepare(const plan::Plan& plan, plan::LaunchSpec& spec);
  // After it. It works on a thread of its own, so that a slow editor holds nothing else up.
  void start(EventLoop& loop, record::EventSink& log);
  // After the command: passes its last output on, and completes the log. `flush` ends any relay
  // between the command and its pipe.
  void finish(const std::function<void()>& flush);
  // Before the plan, the loop or the log goes.
  void stop();
  // Says what was refused.
  void conclude(const std::string& run_id) const;

 private:
  struct Helper {
    pid_t pid = 0;
    Channel link;
  };

  Helper start_helper(std::vector<std::string> words, std::vector<int> descriptors) const;
  Channel::Message reach_editor(std::string_view role) const;
  void open_port();
  void announce_editor(plan::LaunchSpec& spec) const;
  void start_stream_filter();
  bool has_ended(const Helper& filter);
  void serve();
  void accept_agent();
  bool answer(const Channel& filter);
  void note(const editor::Report& told);
  void write_log();

  std::string_view role_;
  std::vector<int> numbers_;  // the command's
  std::vector<Fd> streams_;   // the filter's, in its order
  Fd listener_;
  std::uint16_t port_ = 0;
  std::string pass_;
  LockFiles locks_;

  const plan::Plan* plan_ = nullptr;
  EventLoop* loop_ = nullptr;
  record::EventSink* log_ = nullptr;
  std::list<Helper> filters_;
  std::chrono::steady_clock::time_point next_accept_;
  Pipe stop_;
  std::thread thread_;

  std::mutex events_mutex_;
  std::vector<record::Event> events_;            // on their way to the loop's thread
  std::map<std::string, std::string> refusals_;  // each line with its label
};

// The path of corral-acp, which the sandbox must be granted.
std::string acp_host_program(const host::Locations& locations);

}  // namespace corral::run
