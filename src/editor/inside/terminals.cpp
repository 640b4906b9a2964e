#include "editor/inside/terminals.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/children.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/report.h"
#include "editor/message.h"

namespace corral::editor {
namespace {

constexpr std::string_view kTerminalPrefix = "corral-terminal-";
constexpr std::size_t kShownOutputBytes = 65536;
constexpr int kReadsAtOnce = 64;  // a pipe's worth, so that one command cannot hold up the rest

std::size_t terminal_number(const Json& holder) {
  const std::string id = text_at(holder, "terminalId");
  if (!id.starts_with(kTerminalPrefix)) return 0;
  return number_at_start<std::size_t>(id.substr(kTerminalPrefix.size())).value_or(0);
}

// The start of a character, with at most this many bytes from there on.
std::size_t start_of_last(std::string_view text, std::size_t bytes) {
  std::size_t at = text.size() - std::min(bytes, text.size());
  while (at > 0 && at < text.size() && (text[at] & 0xc0) == 0x80) ++at;
  return at;
}

std::string name_of_signal(int number) {
  static const std::map<int, std::string> kNames = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGABRT, "SIGABRT"},
      {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"}, {SIGPIPE, "SIGPIPE"}, {SIGTERM, "SIGTERM"}};
  return kNames.contains(number) ? kNames.at(number) : std::to_string(number);
}

}  // namespace

void Terminals::Terminal::read() {
  std::array<char, 16384> buffer;
  for (int round = 0; pipe && round < kReadsAtOnce; ++round) {
    const ssize_t count = ::read(pipe.get(), buffer.data(), buffer.size());
    if (count == 0) pipe.reset();
    if (count <= 0) break;
    output.append(buffer.data(), static_cast<std::size_t>(count));
  }
  if (output.size() > 2 * limit) cut_to(limit);
}

void Terminals::Terminal::cut_to(std::size_t bytes) {
  is_cut |= output.size() > bytes;
  output.erase(0, start_of_last(output, bytes));
}

// With its group, which keeps the number from being used again. It may not have made one yet.
void Terminals::Terminal::kill() const {
  if (status.is_null()) ::kill(pid, SIGKILL);
  if (status.is_null() || pipe) ::kill(-pid, SIGKILL);
}

Terminals::~Terminals() {
  for (const auto& [number, terminal] : terminals_) {
    terminal.kill();
    if (terminal.status.is_null()) wait_for_child(terminal.pid);
  }
}

std::optional<Json> Terminals::answer(const std::string& method, const Json& id,
                                      const Json& params) {
  if (method == "terminal/create") return create(params);
  const auto found = terminals_.find(terminal_number(params));
  if (found == terminals_.end() || found->second.is_released) throw Error("no such terminal");
  Terminal& terminal = found->second;
  if (method == "terminal/output") {
    terminal.cut_to(terminal.limit);
    return Json::object({{"output", terminal.output},
                         {"truncated", terminal.is_cut},
                         {"exitStatus", terminal.status}});
  }
  if (method == "terminal/wait_for_exit") {
    if (!terminal.status.is_null()) return terminal.status;
    terminal.waiting.push_back(id);
    return std::nullopt;
  }
  terminal.kill();
  if (method == "terminal/release") {
    terminal.is_released = true;
    terminal.pipe.reset();
    terminal.cut_to(kShownOutputBytes);
  }
  return Json::object();
}

Json Terminals::create(const Json& params) {
  if (text_at(params, "command").empty()) throw Error("there is no command to run");
  if (terminals_.size() >= kMaxTerminals) {
    // A tool call may still show a released one, so each stays until its place is needed.
    const auto spent = std::ranges::find_if(terminals_, [](const auto& each) {
      return each.second.is_released && !each.second.status.is_null();
    });
    if (spent == terminals_.end()) throw Error("64 terminals are open; release one");
    terminals_.erase(spent);
  }
  Pipe pipe = make_pipe();
  const pid_t pid = check(fork(), "start a command");
  if (pid == 0) become(params, pipe.writer.get());
  set_nonblocking(pipe.reader.get(), true);
  const std::uint64_t limit = params["outputByteLimit"].whole_number().value_or(kMaxOutputBytes);
  terminals_[++last_number_] = {pid, std::move(pipe.reader),
                                std::min<std::size_t>(limit, kMaxOutputBytes)};
  return Json::object({{"terminalId", fmt::format("{}{}", kTerminalPrefix, last_number_)}});
}

void Terminals::become(const Json& params, int output) const {
  exit_with([&] {
    setsid();
    const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    check(dup2(nothing.get(), STDIN_FILENO), "set up the standard streams");
    check(dup2(output, STDOUT_FILENO), "set up the standard streams");
    check(dup2(output, STDERR_FILENO), "set up the standard streams");
    const std::string folder = text_at(params, "cwd");
    if (!folder.empty()) check(chdir(folder.c_str()), "enter", folder);
    host::Environment environment = host::host_environment();
    for (const Json& pair : params["env"].items())
      environment[text_at(pair, "name")] = text_at(pair, "value");
    std::vector<std::string> words = {text_at(params, "command")};
    for (const Json& word : params["args"].items()) words.push_back(word.text().value_or(""));
    // Agents send a whole line as the command, and editors give it to a shell.
    if (words.size() == 1 && access(words.front().c_str(), X_OK) < 0) {
      const bool has_bash = access("/bin/bash", X_OK) == 0;
      words.insert(words.begin(), {has_bash ? "/bin/bash" : "/bin/sh", "-c"});
    }
    execute_(words, environment);
    return kExitCannotRun;
  });
}

Json Terminals::with_output(const Json& session, Json call) {
  Json content = Json::array();
  bool is_changed = false;
  for (const Json& item : call["content"].items()) {
    const std::size_t number = terminal_number(item);
    if (number == 0) content.push(item);
    is_changed |= number != 0;
    if (!terminals_.contains(number)) continue;
    Terminal& terminal = terminals_.at(number);
    terminal.session = session;
    terminal.call = only(call, {"toolCallId", "content"});
    const std::string_view text = terminal.output;
    const std::string shown =
        fmt::format("````\n{}\n````", text.substr(start_of_last(text, kShownOutputBytes)));
    content.push(Json::object({{"type", "content"}, {"content", text_block(shown)}}));
  }
  if (is_changed) call.set("content", content);
  return call;
}

std::vector<pollfd> Terminals::to_read() const {
  std::vector<pollfd> waits;
  waits.reserve(terminals_.size());
  for (const auto& [number, terminal] : terminals_)
    waits.push_back({terminal.pipe.get(), POLLIN, 0});
  return waits;
}

void Terminals::advance() {
  for (auto& [number, terminal] : terminals_) {
    int status = 0;
    const bool ends = terminal.status.is_null() && waitpid(terminal.pid, &status, WNOHANG) > 0;
    terminal.read();
    if (ends) conclude(terminal, status);
  }
}

void Terminals::conclude(Terminal& terminal, int wait_status) {
  const bool exited = WIFEXITED(wait_status);
  terminal.status =
      Json::object({{"exitCode", exited ? Json(WEXITSTATUS(wait_status)) : Json()},
                    {"signal", exited ? Json() : Json(name_of_signal(WTERMSIG(wait_status)))}});
  for (const Json& id : std::exchange(terminal.waiting, {}))
    agent_.send(rpc_result(id, terminal.status).compact());
  if (terminal.call.is_null()) return;
  const Json session = terminal.session;
  const Json update = with_output(session, terminal.call).set("sessionUpdate", "tool_call_update");
  const Json params = Json::object({{"sessionId", session}, {"update", update}});
  editor_.send(rpc_call({}, "session/update", params).compact());
}

}  // namespace corral::editor
