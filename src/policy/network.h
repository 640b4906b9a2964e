#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "policy/origin.h"

namespace corral::policy {

struct NetworkRule {
  enum class Kind {
    AnyPublic,   // "*"
    Name,        // example.com
    Subdomains,  // *.example.com
    Addresses,   // 10.1.2.0/24:5432
    Localhost,   // localhost:5432, the host's
  };

  Kind kind = Kind::Name;
  std::string name;                  // lower case, without "*." or a final dot
  Subnet subnet;                     // for Addresses
  std::vector<std::uint16_t> ports;  // empty: every port
  bool allow_private = false;
  std::vector<std::string> methods;  // upper case; empty: any
  std::vector<std::string> paths;    // empty: any
  Origin origin;
  bool private_ranges_only = false;  // with allow_private: not this machine, nor link-local
  std::string preset;                // that it is part of, if any
  std::string repository;            // if set, it allows only what that repository's grant does

  [[nodiscard]] bool is_http() const {
    return !methods.empty() || !paths.empty() || !repository.empty();
  }

  // `host` is a lower-case name with no final dot, or an address as text. AnyPublic matches all
  // but localhost: whether the address is public is for the caller to judge.
  [[nodiscard]] bool matches_host(std::string_view host) const;
  [[nodiscard]] bool matches(std::string_view host, std::uint16_t port) const;

  // As the user would write it after --allow.
  [[nodiscard]] std::string text() const;
};

struct Floor;

struct NetworkPolicy {
  std::vector<NetworkRule> allow;
  std::vector<NetworkRule> deny;       // wins over all
  std::optional<Origin> closed;        // `network: none`, `isolation: strict` or --offline
  std::shared_ptr<const Floor> floor;  // which also bounds the rules that a live run gains
};

// Reads `host`, `host:port`, `*.host`, `"*"`, an address or CIDR with a port, `localhost:port`.
// The port may be a list (`22,443`) or `*`. Throws an Error that names the origin.
NetworkRule parse_network_rule(std::string_view text, const Origin& origin);

// The same for `network_deny`, where no port means every port.
NetworkRule parse_denied_rule(std::string_view text, const Origin& origin);

// Lets the name resolve to a private address. Throws for "*".
void mark_private(NetworkRule& rule);

std::uint16_t parse_port(std::string_view text, const Origin& origin);

// What the command sees in place of a secret. It depends on the name alone.
std::string placeholder_for(std::string_view secret_name);

// Where TLS is intercepted, or the user has certificates of their own, these name the bundle.
inline constexpr auto kCaBundleVariables = std::to_array<std::string_view>(
    {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
     "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT",
     "CODEX_CA_CERTIFICATE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NIX_SSL_CERT_FILE"});

}  // namespace corral::policy
