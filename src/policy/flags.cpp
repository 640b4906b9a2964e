#include "policy/flags.h"

#include <algorithm>

#include "policy/github.h"
#include "policy/keys.h"

namespace corral {
namespace {

template <Access Kind>
void read_path_flag(const YamlNode& flag, const Folders& folders, Layer& layer) {
  for (FileRule& rule : parse_file_rules(Kind, flag.value, flag.origin, folders)) {
    layer.fs.rules.push_back(std::move(rule));
  }
}

void read_private_flag(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  for (NetworkRule& rule : read_network_item(flag)) {
    mark_private(rule);
    layer.network.allow.push_back(std::move(rule));
  }
}

void read_secret_flag(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  const std::size_t at = flag.value.find('@');
  // The text is not repeated: it may be the secret itself.
  if (at == std::string::npos || flag.value.find('=') != std::string::npos) {
    throw error_at(flag.origin, "takes the name of a variable and a host",
                   {{"for example", "--secret GITHUB_TOKEN@api.github.com"}});
  }
  YamlNode host = flag;
  host.value.erase(0, at + 1);
  Secret secret = make_secret(flag.value.substr(0, at), host);
  const auto earlier = std::ranges::find(layer.secrets, secret.name, &Secret::name);
  if (earlier == layer.secrets.end()) {
    layer.secrets.push_back(std::move(secret));
  } else {
    earlier->hosts.push_back(secret.hosts.front());
  }
}

template <auto Member>
void read_switch(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  layer.*Member = {true, flag.origin};
}

void read_offline(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  layer.network.closed = flag.origin;
}

void read_review_flag(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  layer.workspace = {Workspace::Review, flag.origin};
}

struct PolicyFlag {
  FlagSpec spec;
  std::string_view key;  // that it stands for
  KeyReader* read = read_key;
};

constexpr auto kFlags = std::to_array<PolicyFlag>({
    {{"--agent", "NAME", "Use this agent's profile, whatever the command is called"}, "agent"},
    {{"--ro", "PATH", "Show a path or glob, read-only"}, "fs", read_path_flag<Access::ReadOnly>},
    {{"--rw", "PATH", "Show a path or glob, writable"}, "fs", read_path_flag<Access::ReadWrite>},
    {{"--deny", "PATH", "Refuse all access to a path or glob"}, "fs", read_path_flag<Access::Deny>},
    {{"--socket", "PATH", "Allow one socket of the host"}, "sockets"},
    {{"--device", "PATH", "Allow one device"}, "devices"},
    {{"--gpu", "", "Allow the graphics devices"}, "", read_switch<&Layer::gpu>},
    {{"--env", "NAME[=VALUE]", "Pass a variable, or set it"}, "env"},
    {{"--allow", "RULE", "Allow HOST, HOST:PORT, *.HOST, localhost:PORT, preset:NAME"}, "network"},
    {{"--allow-private", "RULE", "Allow a name that resolves to a private address"},
     "network",
     read_private_flag},
    {{"--publish", "PORT", "Show a server inside on the host's loopback"}, "publish"},
    {{"--local-port", "PORT|all", "Weaker, on macOS: share a loopback port with the host"},
     "local_ports"},
    {{"--macos-service", "NAME", "On macOS: open certificates or file_watching"}, "macos_services"},
    {{"--secret", "NAME@HOST", "Send a variable to a host, and keep it out of the sandbox"},
     "secrets",
     read_secret_flag},
    {{"--review", "", "Stage the changes to the project, until corral apply"},
     "",
     read_review_flag},
    {{"--repo", "OWNER/NAME", "Work in a throwaway clone, with a token for it alone"},
     "",
     read_repo_flag},
    {{"--branch", "NAME", "Allow pushes to this branch or glob, and no other"},
     "",
     read_branch_flag},
    {{"--ask", "", "Ask before refusing an unknown host"}, "", read_switch<&Layer::ask>},
    {{"--offline", "", "Allow no host, whatever else says so"}, "", read_offline},
    {{"--memory", "SIZE", "Limit the memory of all processes together"}, "memory"},
    {{"--cpu", "TIME", "Limit their CPU time"}, "cpu"},
    {{"--cpus", "N", "Limit the cores that they use"}, "cpus"},
    {{"--max-pids", "N", "Limit processes and threads"}, "max_pids"},
    {{"--max-fds", "N", "Limit the open files of each process"}, "max_fds"},
    {{"--disk", "SIZE", "Limit the disk space that they add"}, "disk"},
    {{"--disk-reserve", "SIZE", "Leave this much free on each disk; 0 for nothing"},
     "disk_reserve"},
    {{"--timeout", "TIME", "End the run after this long"}, "timeout"},
    {{"--sudo", "", "Let sudo install packages, for this project only"},
     "",
     read_switch<&Layer::sudo>},
    {{"--runtime", "NAME", "native, or gvisor for a second kernel around the command"}, "runtime"},
    {{"--nested", "", "Weaker: let the command make sandboxes of its own"},
     "",
     read_switch<&Layer::nested>},
});

}  // namespace

std::vector<FlagSpec> policy_flags() {
  std::vector<FlagSpec> specs(kFlags.size());
  std::ranges::transform(kFlags, specs.begin(), &PolicyFlag::spec);
  return specs;
}

Layer read_flags(const std::vector<Flag>& flags, const Folders& folders) {
  Layer layer;
  for (const Flag& flag : flags) {
    for (const PolicyFlag& known : kFlags) {
      if (known.spec.name != flag.name) continue;
      const Origin origin = file_origin(Origin::Layer::Flag, flag.name, folders);
      known.read({YamlNode::Kind::Text, std::string(known.key), flag.value, {}, origin}, folders,
                 layer);
    }
  }
  return layer;
}

}  // namespace corral
