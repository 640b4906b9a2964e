#include "bridge/mcp_link.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/children.h"
#include "base/shortage.h"
#include "base/text.h"
#include "network/system_calls.h"
#include "policy/agent_profile.h"
#include "protocol/bridge_wire.h"

namespace corral::bridge {

McpLink::McpLink(const std::string& name, const plan::Plan& plan, const HostPrograms& programs) {
  const plan::McpServer& server = plan.bridges->mcp.at(name);
  std::vector<std::string> words = {
      plan.locations.program, std::string(kMcpHostCommand), name, server.file,
      plan.locations.project, join(server.hosts, " ")};
  words.insert(words.end(), plan.network.writable.begin(), plan.network.writable.end());
  Channel there;
  std::tie(link_, there) = Channel::make_pair();
  host_ = programs.start(std::move(words), {-1, -1, STDERR_FILENO, there.fd()});
  there = {};
  Channel::Message ready;
  const Channel::Status status = link_.receive(ready);
  if (status == Channel::Status::Done) {
    set_nonblocking(link_.fd(), true);
    return;
  }
  if (status == Channel::Status::Failed) {
    const int code = errno;
    network::end_helper(host_);
    throw SystemError("start the MCP server " + name, code);
  }
  wait_for_child(host_);  // it is still to say why
  throw policy::error_at(server.origin, "the MCP server " + name + " gets no sandbox of its own");
}

McpLink::~McpLink() {
  finish();
}

Fd McpLink::connect(const Fd& stream, const Fd& errors) const {
  Pipe status = make_pipe();
  set_nonblocking(status.reader.get(), true);
  const Channel::Status sent =
      link_.send("start", std::array{stream.get(), errors.get(), status.writer.get()});
  if (sent == Channel::Status::Failed) throw_errno("start the MCP server");
  if (sent != Channel::Status::Done)
    throw Error("the process that starts this MCP server has stopped");
  return std::move(status.reader);
}

std::optional<int> read_mcp_status(const Fd& status) {
  unsigned char byte = 0;
  const ssize_t count = read(status.get(), &byte, 1);
  if (count < 0 && may_try_again()) return std::nullopt;
  return count == 1 ? byte : 128 + SIGKILL;
}

std::vector<std::string> McpLink::finish() {
  constexpr int kPatienceMs = 10'000;
  std::vector<std::string> remarks;
  if (host_ == 0) return remarks;
  shutdown(link_.fd(), SHUT_WR);
  pollfd wait{link_.fd(), POLLIN, 0};
  Channel::Message message;
  while (poll(&wait, 1, kPatienceMs) > 0 && link_.receive(message) == Channel::Status::Done) {
    if (std::ranges::count(remarks, message.bytes) == 0) remarks.push_back(message.bytes);
  }
  network::end_helper(std::exchange(host_, 0));
  return remarks;
}

McpLinks start_mcp_servers(const plan::Plan& plan) {
  McpLinks links;
  if (!plan.bridges) return links;
  for (const auto& [name, server] : plan.bridges->mcp) {
    if (!server.file.empty()) {
      links.try_emplace(std::string(protocol::kMcpService) + name, name, plan, HostPrograms(plan));
    } else if (server.origin.layer == policy::Origin::Layer::Flag) {
      throw Error(
          fmt::format("--mcp: your own settings for {} start no MCP server named {}",
                      plan.run.agent->name, name),
          {{"fix", "add it outside corral, with a command, and not to the project's files"}});
    }
  }
  return links;
}

}  // namespace corral::bridge
