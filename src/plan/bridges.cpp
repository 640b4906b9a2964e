#include "plan/bridges.h"

#include <fmt/format.h>

#include "base/path.h"
#include "base/text.h"
#include "host/bridge_facts.h"

namespace corral::plan {
namespace {

void describe_bridge(Plan& plan, std::string subject, const policy::Origin& origin,
                     std::string mechanism) {
  plan.explanation.rows.push_back(
      {"process", "bridge", std::move(subject), origin, std::move(mechanism)});
}

void plan_desktop(const policy::Policy& policy, BridgeSpec& spec, Plan& plan) {
  const policy::Origin& origin = policy.desktop.origin;
  if (!policy.desktop.value) {
    return describe_bridge(plan, "no clipboard, images or links", origin, "terminal filter");
  }
  describe_bridge(plan, "copying, links, and an agent's images", origin,
                  "on a terminal, after your own key");
  if (!plan.run.invocation.is_interactive) return;
  spec.copies = true;
  spec.images = policy.agent.has_value();
  spec.links = !plan.launch.locks.holds_gvisor && !plan.launch.locks.bars_sockets();
  if (!spec.links) return;
  CommandSpec& command = plan.launch.command;
  const std::string programs = join_path(kBridgeFiles, "bin");
  command.search_path = programs + ":" + command.search_path;
  if (const auto path = command.environment.find("PATH"); path != command.environment.end()) {
    path->second = programs + ":" + path->second;
  }
  if (!policy.env.whole_list) command.environment.emplace("BROWSER", programs + "/xdg-open");
}

void plan_git_bridges(const policy::Policy& policy, BridgeSpec& spec, Plan& plan) {
  if (policy.sign.value) {
    spec.sign = policy.sign.origin;
    describe_bridge(plan, "signing commits and tags", policy.sign.origin,
                    "your git's signing program, outside");
  }
  if (policy.git_ssh.value) {
    if (policy.github.repository && policy.git_ssh.origin.layer == policy::Origin::Layer::Flag) {
      throw Error("--repo clones and pushes over HTTPS, so --git-ssh has no remote",
                  {{"in a checkout of your own", "corral --git-ssh --branch NAME ..."}});
    }
    if (!policy.github.repository) spec.git_ssh = policy.git_ssh.origin;
  }
  if (spec.git_ssh) {
    for (const auto& branch : policy.github.branches) spec.branches.push_back(branch.value);
    describe_bridge(plan, "git over SSH, to the project's remotes", *spec.git_ssh,
                    spec.branches.empty() ? "your ssh, outside"
                                          : "your ssh, outside; each push's commands read");
  }
  if (!spec.sign && !spec.git_ssh) return;
  // The private home's own config is shared with the project's other runs.
  std::string& settings = plan.launch.command.environment["GIT_CONFIG_PARAMETERS"];
  settings +=
      fmt::format("{}'include.path={}/gitconfig'", settings.empty() ? "" : " ", kBridgeFiles);
}

void plan_mcp_servers(const policy::Policy& policy, const host::HostFacts& host, BridgeSpec& spec,
                      Plan& plan) {
  for (const policy::Setting<std::string>& entry : policy.mcp) {
    if (!policy.agent) {
      if (entry.origin.layer != policy::Origin::Layer::Flag) continue;
      throw Error("--mcp connects an agent to one of its servers, and this run has no agent",
                  {{"name one", "--agent claude"}});
    }
    const std::size_t at = entry.value.find('@');
    const std::string name = entry.value.substr(0, at);
    McpServer& server = spec.mcp[name];
    server.origin = entry.origin;
    if (at != std::string::npos) server.hosts.push_back(entry.value.substr(at + 1));
    if (host.bridges && host.bridges->mcp_files.contains(name)) {
      server.file = host.bridges->mcp_files.at(name);
    }
  }
  for (const auto& [name, server] : spec.mcp) {
    describe_bridge(plan, "the MCP server " + name, server.origin,
                    "a sandbox of its own" +
                        (server.hosts.empty() ? "" : ", with " + join(server.hosts, ", ")));
  }
}

}  // namespace

void plan_bridges(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  BridgeSpec spec;
  plan_desktop(policy, spec, plan);
  plan_git_bridges(policy, spec, plan);
  plan_mcp_servers(policy, host, spec, plan);
  if (plan.launch.locks.bars_sockets() && spec.takes_requests()) {
    throw Error(
        "another program supervises system calls here, so the command has no socket for --sign, "
        "--git-ssh or --mcp",
        {{"under WSL, in .wslconfig", "networkingMode=nat, then wsl --shutdown"}});
  }
  if (plan.launch.locks.holds_gvisor && spec.takes_requests()) {
    throw Error("under gVisor the command reaches no bridge: not --sign, --git-ssh or --mcp",
                {{"fix", "leave those out, or use --runtime native"}});
  }
  if (spec.copies || spec.takes_requests()) {
    plan.bridges = std::make_shared<const BridgeSpec>(std::move(spec));
  }
}

}  // namespace corral::plan
