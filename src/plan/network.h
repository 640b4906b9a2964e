#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "policy/policy.h"

namespace corral {

// Allowed names get stand-in addresses from 198.18.0.0/15, which RFC 2544 keeps off the internet.
// The first is the sandbox's own address, where its lookups go.
inline constexpr std::uint32_t kInsideAddress = 0xc6120001;
inline constexpr int kStandInPrefixBits = 15;

using Environment = std::map<std::string, std::string>;

struct NetworkPlan {
  NetworkPolicy rules;
  std::vector<Secret> secrets;
  std::vector<Setting<std::uint16_t>> publish;
  Setting<bool> ask;
};

// What is known only once the gateway and the secrets are ready, just before the launch.
struct Provisions {
  Environment environment;  // overrides the plan's
  // Read-only files by absolute path: under /run/corral, or over a system file that exists.
  std::map<std::string, std::string> files;
};

}  // namespace corral
