#include "run/mcp/host.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <functional>

#include "agent/masking.h"
#include "agent/setup/credentials.h"
#include "base/children.h"
#include "base/report.h"
#include "base/shortage.h"
#include "base/text.h"
#include "bridge/mcp_link.h"
#include "protocol/scrubber.h"
#include "record/reader.h"
#include "record/scrub.h"
#include "run/mcp/server_plan.h"
#include "run/supervise.h"

namespace corral::run {
namespace {

// A server's error message often quotes its token.
std::vector<std::string> find_server_tokens(const plan::CommandSpec& command) {
  std::vector<std::string> tokens;
  const auto judge = [&](std::string_view name, std::string value) {
    agent::edit_url_logins(value, [&](std::string_view login, const std::string& /*url*/) {
      tokens.emplace_back(login.substr(login.find(':') + 1));
      return std::string();
    });
    if (agent::is_credential_setting(name, value) || agent::mask_credentials(value).count > 0) {
      tokens.push_back(std::move(value));
    }
  };
  for (const auto& [name, value] : command.environment) {
    if (!value.starts_with('/')) judge(name, value);
  }
  for (std::size_t at = 1; at < command.words.size(); ++at) {
    const std::string& word = command.words[at];
    const std::size_t equals = word.starts_with('-') ? word.find('=') : std::string::npos;
    if (equals != std::string::npos) judge(word.substr(0, equals), word.substr(equals + 1));
    if (command.words[at - 1].starts_with('-')) judge(command.words[at - 1], word);
    if (word.find("://") != std::string::npos) judge("", word);
  }
  return tokens;
}

// The server's own summary goes to the agent, where the user would not see it.
void tell_of_blocked_hosts(const std::string& name, const record::StoredRun& run,
                           const Channel& link) {
  constexpr std::string_view kFlag = "--allow ";
  constexpr int kMostHosts = 5;
  record::RecordReader reader(run);
  reader.read_more();
  int told = 0;
  for (const auto& [number, tally] : reader.log().tallies) {
    const std::string& fix = tally.event.fix;
    if (tally.event.allowed || !fix.starts_with(kFlag) || !record::is_safe_to_paste(fix)) continue;
    if (++told > kMostHosts) return;
    link.send(fmt::format("the MCP server {0} was refused {1}; to allow it: --mcp {0}@{1}", name,
                          fix.substr(kFlag.size())));
  }
}

struct ServerOutput {
  Pipe pipe = make_pipe();
  int target;
  protocol::Scrubber scrubber;

  void pass_on() {
    std::array<char, 65536> buffer;
    const ssize_t count = read(pipe.reader.get(), buffer.data(), buffer.size());
    if (count < 0 && may_try_again()) return;
    if (count <= 0) pipe.reader.reset();
    const std::string text = count > 0
                                 ? scrubber.feed({buffer.data(), static_cast<std::size_t>(count)})
                                 : scrubber.flush();
    if (!write_all(target, text)) throw_if_shortage("pass on the MCP server's output");
  }
};

void redirect(int from, int stream) {
  while (dup2(from, stream) < 0) {
    if (!may_try_again()) throw_errno("set up the standard streams");
  }
}

int serve_mcp_connection(const std::string& name, const plan::Plan& plan, const Channel& link,
                         const std::vector<Fd>& agent) {
  const std::vector<std::string> tokens = find_server_tokens(plan.launch.command);
  const int stream = agent.at(0).get();
  ServerOutput output{.target = stream, .scrubber = protocol::Scrubber(tokens)};
  ServerOutput errors{.target = agent.at(1).get(), .scrubber = protocol::Scrubber(tokens)};
  const pid_t supervisor = check(fork(), "start the MCP server", name);
  if (supervisor == 0) {
    exit_with([&] {
      close(agent.at(2).get());
      redirect(errors.pipe.writer.get(), STDERR_FILENO);
      redirect(output.pipe.writer.get(), STDOUT_FILENO);
      redirect(stream, STDIN_FILENO);
      record::StoredRun run;
      const int status =
          supervise(plan, {.quiet = true, .on_record = [&](const auto& stored) { run = stored; }});
      tell_of_blocked_hosts(name, run, link);
      return status;
    });
  }
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  output.pipe.writer.reset();
  errors.pipe.writer.reset();
  bool has_agent = true;
  while (output.pipe.reader || errors.pipe.reader) {
    // The agent's end of the errors' socket never sends, so it is readable only once it is closed.
    std::array<pollfd, 3> waits{{{output.pipe.reader.get(), POLLIN, 0},
                                 {errors.pipe.reader.get(), POLLIN, 0},
                                 {has_agent ? errors.target : -1, POLLIN, 0}}};
    poll(waits.data(), waits.size(), -1);
    if (waits[0].revents != 0) output.pass_on();
    if (waits[1].revents != 0) errors.pass_on();
    if (waits[2].revents != 0 && std::exchange(has_agent, false)) kill(supervisor, SIGTERM);
  }
  return shell_status(wait_for_child(supervisor));
}

// The agent learns of the end as it would from a server that it had started itself.
void tell_status(const std::vector<Fd>& agent, const std::function<int()>& serve) {
  int status = kExitRefused;
  try {
    status = serve();
  } catch (const Error& error) {
    write_all(agent.at(1).get(), fmt::format("corral: {}\n", error.what()));
  }
  write_insistently(agent.at(2).get(), std::string(1, static_cast<char>(status)));
}

}  // namespace

int host_mcp_server(const std::vector<std::string>& words) {
  if (words.size() < 4) throw Error("corral starts this command by itself, for --mcp");
  const std::vector<std::string_view> hosts = split(words[3], ' ');
  const McpRequest request{
      words[0], words[1], words[2], {hosts.begin(), hosts.end()}, {words.begin() + 4, words.end()}};
  const Channel link{Fd(bridge::kMcpLinkFd)};
  check(fcntl(link.fd(), F_SETFD, FD_CLOEXEC), "use the link to the agent's run");
  const plan::Plan plan = plan_mcp_server(request);
  if (link.send("ready") == Channel::Status::Failed) throw_errno("answer the agent's run");
  dup2(STDOUT_FILENO, STDERR_FILENO);  // from here on the terminal is the agent's
  static_cast<void>(std::signal(SIGCHLD, SIG_IGN));
  while (true) {
    Channel::Message start;
    const Channel::Status status = link.receive(start);
    if (status == Channel::Status::Failed && may_try_again()) continue;
    if (status != Channel::Status::Done) return 0;
    const pid_t relay = fork();
    if (relay < 0) tell_status(start.fds, [&] { return check(relay, "start the MCP server"); });
    if (relay != 0) continue;
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
    exit_with([&] {
      tell_status(start.fds,
                  [&] { return serve_mcp_connection(request.name, plan, link, start.fds); });
      return 0;
    });
  }
}

}  // namespace corral::run
