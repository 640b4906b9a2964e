#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "host/agent_facts.h"
#include "host/environment.h"
#include "policy/policy.h"

namespace corral::plan {

// Allowed names get stand-in addresses from 198.18.0.0/15, which RFC 2544 keeps off the internet.
// The first is the sandbox's own address, where its lookups go.
inline constexpr std::uint32_t kInsideAddress = 0xc6120001;
inline constexpr int kFakePrefixBits = 15;

struct NetworkSpec {
  policy::NetworkPolicy rules;
  std::vector<policy::Secret> secrets;
  std::vector<policy::Setting<policy::PortMapping>> publish;
  policy::Setting<bool> ask;
  host::Environment passed;                // the command's, before provisions
  std::vector<std::string> writable;       // the host's paths that this sandbox can change
  std::vector<std::string> once_writable;  // and those that earlier ones could
  bool by_proxy = false;  // the command reaches the gateway as a proxy on the host's loopback
  std::optional<policy::RepositoryGrant> repository;
  std::chrono::seconds min_package_age{};
  std::shared_ptr<const policy::AgentProfile> agent;
  std::optional<host::LoginFacts> login;
  bool presets_may_come = false;  // by `corral allow`, so the CA must cover their hosts

  [[nodiscard]] bool leads_out() const {
    return !rules.closed && (!rules.allow.empty() || ask.value);
  }
};

// What is known only once the gateway and the secrets are ready, just before the launch.
struct Provisions {
  host::Environment environment;  // overrides the plan's
  // Read-only files by absolute path: under /run/corral, or over a system file that exists.
  std::map<std::string, std::string> files;
  std::uint16_t proxy_port = 0;
};

inline constexpr std::string_view kCaBundlePath = "/run/corral/ca-bundle.pem";
inline constexpr std::string_view kJavaTrustStorePath = "/run/corral/java-cacerts.p12";

// One line of `corral explain`.
struct NetworkRow {
  std::string rule;
  policy::Origin origin;
  std::string mechanism;
};

std::vector<NetworkRow> describe(const NetworkSpec& plan);

// A plain rule that allows every request to all that an HTTP rule names, if there is one.
const policy::NetworkRule* overriding_rule(const policy::NetworkRule& rule,
                                           const policy::NetworkPolicy& rules);

// The rule with its methods, paths and `private`.
std::string describe(const policy::NetworkRule& rule);

}  // namespace corral::plan
