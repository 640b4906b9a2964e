#pragma once

// `corral serve --stdio`. It has one thread and one client. Each sandbox has a supervisor of its
// own, and whatever reads a sandbox's files is done by another process: in the sandbox, or as one
// of corral's commands.

#include <list>
#include <map>
#include <memory>

#include "cli/serve/served_sandbox.h"
#include "cli/serve/task.h"

namespace corral::cli {

class RpcServer {
 public:
  static constexpr std::uint64_t kVersion = 1;
  static constexpr std::size_t kMaxTasks = 4096;
  static constexpr std::uint64_t kDefaultMaxOutput = 16 << 20;
  static constexpr std::uint64_t kDefaultMaxRead = 1 << 30;

  // Every sandbox gets `flags` before its own.
  explicit RpcServer(Words flags);

  // Until the client has gone, and its sandboxes with it.
  void serve();

 private:
  using Box = std::shared_ptr<ServedSandbox>;
  // Makes the result of a task that has ended, or throws.
  using Conclusion = std::function<Json(const RpcTask&)>;

  struct Launch {
    NewSandbox sandbox;
    Json id;
    bool is_kept = false;
    EventLoop::Wait over;
  };

  // server.cpp
  void dispatch(const RpcRequest& request);
  void initialize(const RpcRequest& request);
  [[nodiscard]] Box box_of(const RpcRequest& request) const;
  [[nodiscard]] RpcTask& task_of(const RpcRequest& request);
  void check_room_for(const Json& id) const;
  RpcTask& add_task(RpcTask::Setup setup, const Box& box, Conclusion conclude);
  void run_own_command(const Json& id, const Words& words, const std::string& folder,
                       Conclusion conclude);
  void later(const Box& box, const Json& id, std::function<void()> step);
  void shut_down();
  void stop_if_done();

  // sandbox_methods.cpp
  void create(const RpcRequest& request);
  void finish_launch(std::list<Launch>::iterator launch);
  void connect(const RpcRequest& request);
  void list(const RpcRequest& request);
  void stop(const RpcRequest& request);
  void close(const RpcRequest& request);
  void close_box(const Box& box, const Json& id);
  void events(const RpcRequest& request);
  void allow(const RpcRequest& request);
  void grant(const RpcRequest& request);
  void publish(const RpcRequest& request);
  void diff(const RpcRequest& request);
  void apply(const RpcRequest& request);
  void discard(const RpcRequest& request);
  void end_then_run(const RpcRequest& request, Words words);
  void snapshot(const RpcRequest& request);
  void list_snapshots(const RpcRequest& request);
  void remove_snapshot(const RpcRequest& request);
  void copy(const RpcRequest& request);

  // session_methods.cpp
  void exec(const RpcRequest& request);
  void file_operation(const RpcRequest& request);
  void input(const RpcRequest& request);
  void acknowledge(const RpcRequest& request);
  void signal(const RpcRequest& request);
  void resize(const RpcRequest& request);

  Words flags_;
  EventLoop loop_;
  RpcWire wire_;
  OutputDrains drains_{loop_};
  std::list<Launch> launches_;
  std::map<std::string, Box> boxes_;
  std::map<std::string, RpcTask> tasks_;  // by the JSON of their requests' ids
  std::vector<pid_t> let_go_;             // the supervisors of kept sandboxes, to be reaped
  std::uint64_t own_tasks_ = 0;
  bool is_shutting_down_ = false;
};

// Each line is a value.
Json lines_as_list(std::string_view text);

}  // namespace corral::cli
