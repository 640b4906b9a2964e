#include "cli/serve/server.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/own_process.h"
#include "policy/suggest.h"

namespace corral::cli {

RpcServer::RpcServer(Words flags)
    : flags_(std::move(flags)),
      wire_(loop_, {.request = [this](const RpcRequest& request) { dispatch(request); },
                    .has_room =
                        [this] {
                          for (auto& [id, task] : tasks_) task.read_if_there_is_room();
                        },
                    .closed = [this] { shut_down(); }}) {}

void RpcServer::serve() {
  loop_.run();
  wire_.flush();
}

void RpcServer::dispatch(const RpcRequest& request) {
  struct Method {
    std::string_view name;
    void (RpcServer::*handle)(const RpcRequest&);
    std::string_view params;
  };
  static constexpr auto kMethods = std::to_array<Method>({
      {"exec", &RpcServer::exec,
       "sandbox command cwd env timeout_ms max_output window stdin pty started data bytes"},
      {"input", &RpcServer::input, "request close data bytes"},
      {"ack", &RpcServer::acknowledge, "request count"},
      {"signal", &RpcServer::signal, "request signal"},
      {"resize", &RpcServer::resize, "request rows columns"},
      {"file.read", &RpcServer::file_operation, "sandbox path max_output window"},
      {"file.write", &RpcServer::file_operation, "sandbox path mode stdin data bytes"},
      {"file.stat", &RpcServer::file_operation, "sandbox path"},
      {"file.list", &RpcServer::file_operation, "sandbox path"},
      {"file.mkdir", &RpcServer::file_operation, "sandbox path"},
      {"file.remove", &RpcServer::file_operation, "sandbox path"},
      {"file.copy", &RpcServer::copy, "sandbox path host_path out"},
      {"initialize", &RpcServer::initialize, "version raw_bytes"},
      {"sandbox.create", &RpcServer::create, "flags folder keep"},
      {"sandbox.connect", &RpcServer::connect, "sandbox"},
      {"sandbox.list", &RpcServer::list, ""},
      {"sandbox.stop", &RpcServer::stop, "sandbox"},
      {"sandbox.close", &RpcServer::close, "sandbox"},
      {"sandbox.events", &RpcServer::events, "sandbox watch"},
      {"sandbox.allow", &RpcServer::allow, "sandbox rule private"},
      {"sandbox.grant", &RpcServer::grant, "sandbox path writable"},
      {"sandbox.publish", &RpcServer::publish, "sandbox port host_port"},
      {"sandbox.diff", &RpcServer::diff, "sandbox paths json"},
      {"sandbox.apply", &RpcServer::apply, "sandbox paths overwrite"},
      {"sandbox.discard", &RpcServer::discard, "sandbox paths"},
      {"snapshot.create", &RpcServer::snapshot, "sandbox"},
      {"snapshot.list", &RpcServer::list_snapshots, ""},
      {"snapshot.remove", &RpcServer::remove_snapshot, "snapshot"},
  });
  const auto* method = std::ranges::find(kMethods, request.method, &Method::name);
  if (method == kMethods.end()) {
    policy::Names names;
    for (const Method& known : kMethods) names.push_back(known.name);
    const std::string name = request.method.substr(0, 100);
    throw RpcError(RpcError::NoMethod, "method", "unknown method " + policy::in_quotes(name),
                   {policy::suggest(name, names)});
  }
  const std::vector<std::string_view> known = split(method->params, ' ');
  for (const std::string& key : request.params.keys()) {
    if (std::ranges::count(known, key) > 0) continue;
    throw RpcError(RpcError::BadParams, "params",
                   fmt::format("{} has no parameter \"{:.100}\"", request.method, key),
                   {{"it takes", known.empty() ? "none" : std::string(method->params)}});
  }
  (this->*method->handle)(request);
}

void RpcServer::initialize(const RpcRequest& request) {
  if (request.number("version") != kVersion)
    throw RpcError("version",
                   fmt::format("this corral speaks version {} of the protocol", kVersion));
  wire_.use_raw_bytes(request.flag("raw_bytes"));
  wire_.answer(request.id, Json::object({{"version", kVersion}}));
}

RpcServer::Box RpcServer::box_of(const RpcRequest& request) const {
  const std::string id = request.needed_text("sandbox");
  const auto found = boxes_.find(id);
  if (found != boxes_.end()) return found->second;
  throw RpcError("no-sandbox",
                 fmt::format("sandbox \"{:.100}\" is not open on this connection", id));
}

RpcTask& RpcServer::task_of(const RpcRequest& request) {
  const auto found = tasks_.find(request.params["request"].compact());
  if (found == tasks_.end())
    throw RpcError("no-request", "that request has ended, or was never made");
  return found->second;
}

void RpcServer::check_room_for(const Json& id) const {
  if (id.is_null() || tasks_.contains(id.compact()))
    throw RpcError(RpcError::BadRequest, "request", "this needs an id that is not in use");
  if (tasks_.size() + launches_.size() >= kMaxTasks)
    throw RpcError("busy", fmt::format("{} requests are under way already", kMaxTasks));
}

// When a session's sandbox ends under it, the answer waits for the reason.
RpcTask& RpcServer::add_task(RpcTask::Setup setup, const Box& box, Conclusion conclude) {
  const std::string key =
      setup.id.is_null() ? fmt::format("own {}", ++own_tasks_) : setup.id.compact();
  const auto answer = [this, key, conclude = std::move(conclude)] {
    const auto task = tasks_.extract(key);
    if (!task) return;
    try {
      wire_.answer(task.mapped().id(), conclude(task.mapped()));
    } catch (const Error& error) {
      wire_.refuse(task.mapped().id(), error);
    }
    stop_if_done();
  };
  setup.done = [box, answer](const RpcTask& task) {
    box&& task.has_lost_its_run() ? box->when_ended(answer) : answer();
  };
  return tasks_.try_emplace(key, loop_, wire_, drains_, std::move(setup)).first->second;
}

void RpcServer::run_own_command(const Json& id, const Words& words, const std::string& folder,
                                Conclusion conclude) {
  if (!id.is_null()) check_room_for(id);
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  const pid_t child = start_own_process(
      words, folder, {open_null_device().get(), output.writer.get(), errors.writer.get()});
  add_task({.id = id,
            .outputs = {{{std::move(output.reader), false}, {std::move(errors.reader), false}}},
            .own_process = child},
           nullptr, std::move(conclude));
}

void RpcServer::later(const Box& box, const Json& id, std::function<void()> step) {
  box->when_ended([this, id, step = std::move(step)] {
    try {
      step();
    } catch (const Error& error) {
      wire_.refuse(id, error);
    }
    stop_if_done();
  });
}

// Commands end at once. corral's own, such as an apply, are left to finish.
void RpcServer::shut_down() {
  is_shutting_down_ = true;
  std::erase_if(tasks_, [](const auto& task) { return task.second.is_session(); });
  for (const auto& [id, box] : std::map(boxes_)) close_box(box, Json());
  stop_if_done();
}

void RpcServer::stop_if_done() {
  if (is_shutting_down_ && launches_.empty() && boxes_.empty() && tasks_.empty()) loop_.stop();
}

Json lines_as_list(std::string_view text) {
  Json all = Json::array();
  for (const std::string_view line : split(text, '\n'))
    all.push(Json::parse(line).value_or(Json()));
  return all;
}

int serve_main(const Words& words) {
  std::vector<policy::FlagSpec> flags = create_flags();
  flags.insert(flags.begin(), {"--stdio", "", "Speak on standard input and output"});
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral serve --stdio [FLAGS]",
       .summary = "Make and use sandboxes by JSON-RPC. Each starts with these flags.",
       .flags = flags},
      words);
  if (!arguments.has("--stdio"))
    throw Error("name a way to speak", {{"there is one", "corral serve --stdio"}});
  Words shared = words;
  std::erase(shared, "--stdio");
  std::signal(SIGPIPE, SIG_IGN);
  raise_own_descriptor_limit();
  RpcServer(std::move(shared)).serve();
  return 0;
}

}  // namespace corral::cli
