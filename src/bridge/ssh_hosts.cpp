#include "bridge/ssh_hosts.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"
#include "plan/bridges.h"

namespace corral::bridge {

std::vector<std::string> ssh_words(std::vector<std::string> ssh, const SshRemote& remote) {
  // No terminal, and nothing forwarded, whatever the user's config has for that host.
  ssh.insert(ssh.end(),
             {"-T", "-a", "-x", "-o", "ClearAllForwardings=yes", "-o", "SendEnv=GIT_PROTOCOL"});
  if (!remote.port.empty()) ssh.insert(ssh.end(), {"-p", remote.port});
  ssh.push_back(remote.destination);
  return ssh;
}

std::optional<Error> why_unreachable(const plan::Plan& plan, const HostPrograms& programs,
                                     const std::vector<std::string>& ssh, const SshRemote& remote) {
  const policy::NetworkPolicy& rules = plan.network.rules;
  if (rules.closed &&
      (rules.closed->layer >= policy::Origin::Layer::Flag ||
       rules.closed->rank > plan.bridges->git_ssh.value_or(policy::Origin()).rank)) {
    return policy::error_at(*rules.closed,
                            "this allows no network, but --git-ssh needs " + remote.destination,
                            {{"fix", "leave one of them out"}});
  }
  if (rules.deny.empty()) return std::nullopt;
  // Only ssh knows which host and port an alias stands for.
  std::vector<std::string> words = ssh_words(ssh, remote);
  words.insert(words.end() - 1, "-G");
  const std::string settings = programs.run(words, "", 1 << 20, std::chrono::seconds(30)).output;
  std::vector<std::string> names = {
      lowercase(remote.destination.substr(remote.destination.rfind('@') + 1))};
  std::uint16_t port = number_at_start<std::uint16_t>(remote.port).value_or(22);
  for (const std::string_view line : split(settings, '\n')) {
    if (line.starts_with("hostname ")) names.push_back(lowercase(line.substr(9)));
    if (line.starts_with("port "))
      port = number_at_start<std::uint16_t>(line.substr(5)).value_or(port);
  }
  for (const policy::NetworkRule& denial : rules.deny) {
    for (const std::string& name : names) {
      if (!denial.matches(name, port)) continue;
      return policy::error_at(
          denial.origin, fmt::format("network_deny covers {}, so --git-ssh leaves it out", name),
          {{"fix", "remove that rule"}});
    }
  }
  return std::nullopt;
}

}  // namespace corral::bridge
