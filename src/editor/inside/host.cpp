#include "editor/inside/host.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/children.h"
#include "base/error.h"
#include "base/report.h"
#include "editor/inside/files.h"
#include "editor/message.h"

namespace corral::editor {
namespace {

int wake_fd = -1;

void wake_host(int /*signal*/) {
  const int saved = errno;
  [[maybe_unused]] const ssize_t written = write(wake_fd, "x", 1);
  errno = saved;
}

// The agent is in the same process group, so it gets each signal too, and its end is the host's.
// Unlike an ignored signal, a caught one is back to its default in a command.
Pipe catch_signals() {
  Pipe wake = make_pipe();
  set_nonblocking(wake.reader.get(), true);
  set_nonblocking(wake.writer.get(), true);
  wake_fd = wake.writer.get();
  for (const int number : {SIGCHLD, SIGPIPE, SIGINT, SIGTERM, SIGHUP})
    std::signal(number, wake_host);
  return wake;
}

class AgentHost {
 public:
  AgentHost(Fd from_agent, Fd to_agent, const Execute& execute)
      : editor_(duplicate(STDIN_FILENO), duplicate(STDOUT_FILENO)),
        agent_(std::move(from_agent), std::move(to_agent)),
        terminals_(editor_, agent_, execute) {}

  int serve(pid_t agent, int wake) {
    int status = 0;
    while (waitpid(agent, &status, WNOHANG) <= 0) turn(wake);
    // What it started may hold its pipe open, so only what is there now is passed on.
    for (pollfd rest = agent_.to_read(); !agent_.has_ended(); pass_messages()) {
      if (poll(&rest, 1, 0) == 0) break;
      if (rest.revents != 0) agent_.read_some();
    }
    pass_messages();
    editor_.flush();
    return shell_status(status);
  }

 private:
  void turn(int wake) {
    std::vector<pollfd> waits = terminals_.to_read();
    waits.insert(waits.begin(), {editor_.to_read(agent_.queued() < Peer::kLongQueue),
                                 agent_.to_read(editor_.queued() < Peer::kLongQueue),
                                 editor_.to_write(),
                                 agent_.to_write(),
                                 {wake, POLLIN, 0}});
    poll(waits.data(), static_cast<nfds_t>(waits.size()), -1);
    if (waits[0].revents != 0) editor_.read_some();
    if (waits[1].revents != 0) agent_.read_some();
    if (waits[2].revents != 0) editor_.write_some();
    if (waits[3].revents != 0) agent_.write_some();
    if (waits[4].revents != 0) read_all(wake, Peer::kLongQueue);
    terminals_.advance();
    pass_messages();
    if (editor_.has_ended() && agent_.queued() == 0) agent_.close_output();
  }

  void pass_messages() {
    while (const std::optional<std::string> line = editor_.take()) agent_.send(*line);
    while (const std::optional<std::string> line = agent_.take()) {
      const Json message = parse_message(*line).value_or(Json());
      const std::vector<Json> batch = message.items();
      if (!batch.empty()) {
        agent_.send(rpc_error({}, kInvalidRequest, "version 1 has no batches").compact());
      } else if (!answer(message)) {
        editor_.send(message.is_object() ? with_output(message).compact() : *line);
      }
    }
  }

  // False for what is the editor's to answer.
  bool answer(const Json& message) {
    const std::string method = text_at(message, "method");
    const bool is_terminals =
        is_among(method, {"terminal/create", "terminal/output", "terminal/wait_for_exit",
                          "terminal/kill", "terminal/release"});
    const bool reads = method == "fs/read_text_file";
    if (!is_terminals && !reads && method != "fs/write_text_file") return false;
    const Json id = message["id"];
    const Json params = message["params"];
    try {
      std::optional<Json> result;
      if (is_terminals) result = terminals_.answer(method, id, params);
      if (!is_terminals) result = reads ? read_text_file(params) : write_text_file(params);
      if (result) agent_.send(rpc_result(id, *result).compact());
    } catch (const SystemError& error) {
      const int code = error.code() == ENOENT ? kNoSuchResource : kInternalError;
      agent_.send(rpc_error(id, code, error.what()).compact());
    } catch (const Error& error) {
      agent_.send(rpc_error(id, kInvalidParams, error.what()).compact());
    }
    return true;
  }

  Json with_output(Json message) {
    Json params = message["params"];
    for (const char* key : {"update", "toolCall"}) {
      if (!params[key].is_object()) continue;
      params.set(key, terminals_.with_output(params["sessionId"], params[key]));
      message.set("params", params);
    }
    return message;
  }

  Peer editor_;
  Peer agent_;
  Terminals terminals_;
};

}  // namespace

int host_agent(const std::vector<std::string>& command, const Execute& execute) {
  const Pipe wake = catch_signals();
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  const pid_t agent = check(fork(), "start the agent");
  if (agent == 0) {
    exit_with([&] {
      check(dup2(input.reader.get(), STDIN_FILENO), "set up the standard streams");
      check(dup2(output.writer.get(), STDOUT_FILENO), "set up the standard streams");
      execute(command, host::host_environment());
      return kExitCannotRun;
    });
  }
  input.reader.reset();
  output.writer.reset();
  return AgentHost(std::move(output.reader), std::move(input.writer), execute)
      .serve(agent, wake.reader.get());
}

}  // namespace corral::editor
