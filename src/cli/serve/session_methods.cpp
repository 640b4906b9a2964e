// The methods that start a session in a sandbox, and those that speak to one.

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "base/stream_pair.h"
#include "cli/outcome_json.h"
#include "cli/serve/server.h"
#include "run/control/messages.h"
#include "run/control/socket.h"

namespace corral::cli {
namespace {

constexpr std::uint64_t kLongestTimeout = 365ULL * 24 * 3600 * 1000;

sandbox::ExecRequest read_command(const RpcRequest& request) {
  sandbox::ExecRequest session{.folder = request.text("cwd").value_or("")};
  const Json command = request.params["command"];
  const std::optional<std::string> script = command.text();
  session.command = script ? Words{"/bin/sh", "-c", *script} : request.texts("command");
  if (session.command.empty() ? !request.params["pty"].is_object()
                              : session.command.front().empty())
    throw request.bad("command", "a script, or a program and its arguments");
  const Json variables = request.params["env"];
  if (!variables.is_null() && !variables.is_object()) throw request.bad("env", "an object");
  for (const std::string& name : variables.keys()) {
    const std::optional<std::string> value = variables[name].text();
    if (!value) throw request.bad("env", "an object of strings");
    session.environment[name] = *value;
  }
  return session;
}

// Root's command runs under another id, and /dev/stdout checks the mode of the pipe.
void connect_pipes(sandbox::ExecRequest& session, RpcTask::Setup& setup) {
  for (std::size_t number = 0; number < session.streams.size(); ++number) {
    Pipe pipe = make_pipe();
    if (geteuid() == 0) fchmod(pipe.reader.get(), number == 0 ? 0644 : 0622);
    session.streams.at(number) = std::move(number == 0 ? pipe.reader : pipe.writer);
    (number == 0 ? setup.input : setup.outputs.at(number - 1).stream) =
        std::move(number == 0 ? pipe.writer : pipe.reader);
  }
}

// A socket holds more than a pipe, so a large file takes fewer turns.
void widen(Fd& own, Fd& its) {
  std::tie(own, its) = make_stream_pair();
  constexpr int kBufferBytes = 1 << 20;
  for (const int end : {own.get(), its.get()})
    setsockopt(end, SOL_SOCKET, SO_SNDBUF, &kBufferBytes, sizeof kBufferBytes);
}

winsize read_size(const RpcRequest& request) {
  return {static_cast<std::uint16_t>(request.number("rows", UINT16_MAX).value_or(24)),
          static_cast<std::uint16_t>(request.number("columns", UINT16_MAX).value_or(80))};
}

void start_on_terminal(const run::SandboxLink& link, const RpcRequest& request,
                       sandbox::ExecRequest session, RpcTask::Setup& setup) {
  if (!request.params["pty"].is_object()) throw request.bad("pty", "an object");
  const winsize size = read_size({.method = request.method, .params = request.params["pty"]});
  Channel::Message reply =
      run::ask_run(link.run, run::encode_request({.kind = run::ControlRequest::Kind::Exec,
                                                  .command = run::describe_session(session),
                                                  .wants_terminal = true}));
  run::decode_reply(reply.bytes);
  session.terminal = std::move(reply.fds.at(2));
  check(ioctl(session.terminal.get(), TIOCSWINSZ, &size), "set the terminal's size");
  for (Fd& stream : session.streams) stream = duplicate(session.terminal.get());
  session.environment.emplace("TERM", "xterm-256color");
  setup.is_terminal = true;
  setup.input = std::move(reply.fds.at(1));
  setup.outputs[0].stream = duplicate(setup.input.get());
  setup.lifeline = sandbox::send_exec_request(link.sessions, std::move(session));
}

// The sandbox may have ended a moment ago.
template <typename Start>
void start_session(const ServedSandbox& box, Start start) try {
  start(box.live_link());
} catch (const SystemError& error) {
  if (error.code() != EPIPE && error.code() != ECONNRESET) throw;
  throw RpcError("ended", "sandbox " + box.id() + " has ended");
}

Json conclude_file_operation(const std::string& operation, const RpcTask& task) {
  const run::SessionEnd& end = task.end();
  if (task.output(0).is_cut) {
    throw RpcError(RpcError::Refused, "file", "the file or listing is larger than the limit", {},
                   EFBIG);
  }
  if (!end.answer) throw RpcError("ended", "the sandbox has ended");
  if (end.answer->kind == sandbox::ExecAnswer::Kind::Killed)
    throw RpcError(RpcError::Refused, "file", "the operation was killed", {}, EIO);
  if (end.answer->number != 0)
    throw RpcError(RpcError::Refused, "file", task.output(1).text, {}, end.answer->number);
  if (operation == "stat") return Json::parse(task.output(0).text).value_or(Json());
  if (operation == "list") return Json::object({{"entries", lines_as_list(task.output(0).text)}});
  return operation == "read" ? Json::object({{"size", task.output(0).size}}) : Json::object();
}

int read_signal(const RpcRequest& request) {
  using Named = std::pair<std::string_view, int>;
  constexpr auto kSignals = std::to_array<Named>({{"SIGHUP", SIGHUP},
                                                  {"SIGINT", SIGINT},
                                                  {"SIGQUIT", SIGQUIT},
                                                  {"SIGABRT", SIGABRT},
                                                  {"SIGKILL", SIGKILL},
                                                  {"SIGUSR1", SIGUSR1},
                                                  {"SIGUSR2", SIGUSR2},
                                                  {"SIGPIPE", SIGPIPE},
                                                  {"SIGALRM", SIGALRM},
                                                  {"SIGTERM", SIGTERM},
                                                  {"SIGCONT", SIGCONT},
                                                  {"SIGSTOP", SIGSTOP},
                                                  {"SIGTSTP", SIGTSTP},
                                                  {"SIGWINCH", SIGWINCH}});
  const auto* found = std::ranges::find(kSignals, request.needed_text("signal"), &Named::first);
  if (found == kSignals.end()) throw request.bad("signal", "a name such as SIGTERM");
  return found->second;
}

}  // namespace

void RpcServer::exec(const RpcRequest& request) {
  check_room_for(request.id);
  const Box box = box_of(request);
  sandbox::ExecRequest session = read_command(request);
  RpcTask::Setup setup{.id = request.id,
                       .folder = session.folder,
                       .tells_start = request.flag("started"),
                       .max_output = request.number("max_output").value_or(kDefaultMaxOutput),
                       .window = request.number("window").value_or(0)};
  if (const auto timeout = request.number("timeout_ms", kLongestTimeout))
    setup.timeout = std::chrono::milliseconds(*timeout);
  const bool has_terminal = !request.params["pty"].is_null();
  const bool stays_open = request.flag("stdin") || has_terminal;
  start_session(*box, [&](const run::SandboxLink& link) {
    if (has_terminal) return start_on_terminal(link, request, std::move(session), setup);
    connect_pipes(session, setup);
    setup.lifeline = link.start(std::move(session));
  });
  const auto conclude = [box](const RpcTask& task) {
    const bool is_over_limit = box->has_ended() && box->outcome()["outcome"].text() == "over-limit";
    return session_json(task.end(),
                        is_over_limit ? box->outcome()["limit"].text().value_or("") : "")
        .set("elapsed_ms", task.elapsed().count())
        .set("output_left_open", task.left_output_open())
        .set("stdout_truncated", task.output(0).is_cut)
        .set("stderr_truncated", task.output(1).is_cut);
  };
  add_task(std::move(setup), box, conclude).add_input(Json(), request.data, !stays_open);
}

void RpcServer::file_operation(const RpcRequest& request) {
  check_room_for(request.id);
  const Box box = box_of(request);
  const std::string operation = request.method.substr(request.method.find('.') + 1);
  sandbox::ExecRequest session{.command = {operation, request.needed_text("path")},
                               .is_file_operation = true};
  if (const auto mode = request.number("mode", 0777))
    session.command.push_back(std::to_string(*mode));
  RpcTask::Setup setup{.id = request.id,
                       .ends_when_cut = true,
                       .max_output = request.number("max_output").value_or(kDefaultMaxRead),
                       .window = request.number("window").value_or(0)};
  const bool stays_open = request.flag("stdin");
  connect_pipes(session, setup);
  if (operation == "read") widen(setup.outputs[0].stream, session.streams[1]);
  if (stays_open) widen(setup.input, session.streams[0]);
  setup.outputs[0].is_relayed = operation == "read";
  setup.outputs[1].is_relayed = false;
  start_session(
      *box, [&](const run::SandboxLink& link) { setup.lifeline = link.start(std::move(session)); });
  add_task(std::move(setup), box, [operation](const RpcTask& task) {
    return conclude_file_operation(operation, task);
  }).add_input(Json(), request.data, !stays_open);
}

void RpcServer::input(const RpcRequest& request) {
  task_of(request).add_input(request.id, request.data, request.flag("close"));
}

void RpcServer::acknowledge(const RpcRequest& request) {
  task_of(request).acknowledge(request.number("count").value_or(0));
  wire_.answer(request.id, Json::object());
}

void RpcServer::signal(const RpcRequest& request) {
  const int number = read_signal(request);
  task_of(request).signal(number);
  wire_.answer(request.id, Json::object());
}

void RpcServer::resize(const RpcRequest& request) {
  const winsize size = read_size(request);
  task_of(request).resize(size.ws_row, size.ws_col);
  wire_.answer(request.id, Json::object());
}

}  // namespace corral::cli
