#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bridge/host_programs.h"

namespace corral::bridge {

struct SshRemote {
  std::string destination;  // [USER@]HOST, where HOST may be an alias in ssh's config
  std::string port;         // or empty
  std::string path;
};

// The user's ssh with all that comes before the remote command.
std::vector<std::string> ssh_words(std::vector<std::string> ssh, const SshRemote& remote);

// ssh goes round the gateway, so what forbids a host there is applied here.
std::optional<Error> why_unreachable(const plan::Plan& plan, const HostPrograms& programs,
                                     const std::vector<std::string>& ssh, const SshRemote& remote);

}  // namespace corral::bridge
