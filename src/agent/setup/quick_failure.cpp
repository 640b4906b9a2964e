#include "agent/setup/quick_failure.h"

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::agent {
namespace {

struct RetryingTool {
  std::string_view registry;
  std::string_view marker;
  std::string_view programs;
  std::string_view settings;
};

// npm keeps its retries, for a registry of the user's that is allowed, and only waits less. Its
// check for a newer npm would be reported as a need of the job's.
constexpr auto kRetryingTools = std::to_array<RetryingTool>({
    {"registry.npmjs.org", "package.json", "npm npx pnpm yarn",
     "npm_config_fetch_retry_mintimeout=50 npm_config_fetch_retry_maxtimeout=200 "
     "npm_config_update_notifier=false "
     "pnpm_config_fetch_retry_mintimeout=50 pnpm_config_fetch_retry_maxtimeout=200"},
    {"pypi.org", "requirements.txt", "pip pip3", "PIP_RETRIES=1"},
    {"index.crates.io", "Cargo.toml", "cargo", "CARGO_NET_RETRY=1"},
});

bool runs_one_of(const std::vector<std::string>& command, std::string_view programs) {
  const std::vector<std::string_view> names = split(programs, ' ');
  return std::ranges::any_of(command, [&](const std::string& argument) {
    return std::ranges::any_of(split(argument, ' '), [&](std::string_view word) {
      return std::ranges::count(names, word.substr(word.rfind('/') + 1)) > 0;
    });
  });
}

}  // namespace

void shorten_retries(const policy::Policy& policy, const std::vector<std::string>& command,
                     host::HostFacts& host) {
  if (policy.ask.value) return;
  for (const RetryingTool& tool : kRetryingTools) {
    const auto allows = [&](const policy::NetworkRule& rule) {
      return rule.matches_host(tool.registry);
    };
    if (std::ranges::any_of(policy.network.allow, allows) ||
        !(policy.agent || runs_one_of(command, tool.programs) ||
          has_entry(join_path(host.locations.current, tool.marker)))) {
      continue;
    }
    for (const std::string_view setting : split(tool.settings, ' ')) {
      const std::size_t sign = setting.find('=');
      host.setup.variables.emplace(setting.substr(0, sign), setting.substr(sign + 1));
    }
  }
}

}  // namespace corral::agent
