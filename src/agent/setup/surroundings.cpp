#include "agent/setup/surroundings.h"

#include <algorithm>
#include <cerrno>
#include <span>

#include "base/address.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "protocol/host_name.h"

namespace corral::agent {
namespace {

// A larger one is a list of hosts to block, which would slow every launch.
constexpr std::size_t kMaxHostsBytes = 256 << 10;

bool is_loopback_text(std::string_view text) {
  const std::optional<IpAddress> address = IpAddress::parse(text);
  return address &&
         (address->is_v4() ? address->v4_number() >> 24 == 127 : address->text() == "::1");
}

bool is_named_by_network_rule(const policy::NetworkPolicy& network, const std::string& name) {
  const auto names_it = [&](const policy::NetworkRule& rule) {
    return rule.kind != policy::NetworkRule::Kind::AnyPublic && rule.matches_host(name);
  };
  return std::ranges::any_of(network.allow, names_it) ||
         std::ranges::any_of(network.deny, names_it);
}

}  // namespace

void find_project_links(host::HostFacts& host, SetupGrants& grants) {
  const host::Locations& locations = host.locations;
  const auto named = host.environment.find("PWD");
  if (named != host.environment.end() && named->second != locations.current &&
      named->second.starts_with('/') && resolve(named->second).path == locations.current) {
    host.setup.entered_as = normalise(named->second);
    grants.add_links(named->second);
  }
  // A project on another disk is usually reached through a link in the home, if not this time.
  if (is_within(locations.project, locations.home) || is_within(locations.home, locations.project))
    return;
  for (const FolderEntry& entry : entries_of(AT_FDCWD, locations.home)) {
    if (entry.kind != FolderEntry::Kind::Link || entry.name.starts_with('.')) continue;
    const std::string link = join_path(locations.home, entry.name);
    if (is_within(locations.project, resolve(link).path)) grants.add_links(link);
  }
}

void find_loopback_names(const policy::Policy& policy, host::HostFacts& host, UserFiles& files) {
  std::optional<std::string> text = read_file("/etc/hosts", kMaxHostsBytes);
  if (!text && errno == EFBIG) files.leave_behind("the names in /etc/hosts (larger than 256 KiB)");
  if (!text) return;
  std::ranges::replace(*text, '\t', ' ');
  for (const std::string_view line : split(*text, '\n')) {
    const std::vector<std::string_view> words = split(trim(line.substr(0, line.find('#'))), ' ');
    if (words.empty() || !is_loopback_text(words.front())) continue;
    for (const std::string_view word : std::span(words).subspan(1)) {
      const std::optional<std::string> name = protocol::canonical_host(word);
      if (!name || name == "localhost" || is_named_by_network_rule(policy.network, *name)) continue;
      host.setup.loopback_names.push_back({std::string(words.front()), *name});
    }
  }
}

}  // namespace corral::agent
