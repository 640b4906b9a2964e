#pragma once

// All that the supervisor and the broker say to each other. No answer holds a secret.

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/codec.h"
#include "host/locations.h"
#include "plan/network.h"

namespace corral::network {

// As the broker's argument. It then has the supervisor on descriptor 0, and the gateway on this
// one.
inline constexpr std::string_view kKeepSecrets = "--keep";
inline constexpr int kBrokersGatewayFd = 3;

// Has the broker read a run's secrets, in place of the last run's.
struct VaultOrder {
  plan::NetworkSpec spec;  // only the members that secrets need
  host::Locations locations;
  host::Environment host;
  bool is_login_in_view = false;  // a sandbox may see the folder of the agent's login
};

// Where one secret may go.
struct SecretRoute {
  std::string placeholder;
  std::vector<policy::NetworkRule> hosts;
  bool plain_http = false;  // it may go without TLS to a private address
  bool signs_for_aws = false;
  bool is_renewed = false;
};

// An address at which the broker answers in the server's place.
struct OwnAddress {
  policy::NetworkRule host;
  std::string path;
};

struct VaultContents {
  std::vector<SecretRoute> secrets;
  std::vector<OwnAddress> own_addresses;
  // For the command: each secret's own variable, and each passed one that held the same value.
  host::Environment placeholders;
  // The supervisor's variables that hold a secret, with stars in its place.
  host::Environment erased;
};

using VaultAnswer = std::variant<VaultContents, Failure>;

std::string encode_vault_order(const VaultOrder& order);
std::string encode_vault_answer(const VaultAnswer& answer);
std::optional<VaultOrder> decode_vault_order(std::string_view bytes);
std::optional<VaultAnswer> decode_vault_answer(std::string_view bytes);

}  // namespace corral::network
