#pragma once

#include <map>
#include <string>
#include <vector>

#include "policy/network.h"
#include "protocol/gateway_messages.h"
#include "protocol/host_name.h"
#include "sandbox/egress.h"

namespace corral::network {

struct Verdict {
  enum class Kind { Allowed, Unknown, Denied };  // only Unknown may be put to the user

  Kind kind = Kind::Unknown;
  std::string rule;  // with its origin
  std::string reason;
  std::string fix;

  [[nodiscard]] bool allowed() const { return kind == Kind::Allowed; }
};

// What the rules say. It looks nothing up and opens nothing.
class NetworkAcl {
 public:
  explicit NetworkAcl(policy::NetworkPolicy policy) : policy_(std::move(policy)) {}

  // Throws if the network is closed, a deny rule covers the rule, or the floor does not.
  void check_addable(const policy::NetworkRule& rule) const;
  void add(const policy::NetworkRule& rule);

  [[nodiscard]] Verdict judge_lookup(const std::string& name) const;
  [[nodiscard]] Verdict judge(const protocol::HostPort& target) const;

  // For an address that an allowed target stands for. `special` is why it is not public, if so.
  [[nodiscard]] Verdict judge_address(const protocol::HostPort& target, const IpAddress& address,
                                      std::string_view special) const;

  // Whether a rule other than "*" allows the name.
  [[nodiscard]] bool names(const std::string& name) const;

  // Whether a rule names this loopback address, which otherwise means the sandbox itself.
  [[nodiscard]] bool names_loopback(const protocol::HostPort& target) const;

  [[nodiscard]] const std::vector<policy::NetworkRule>& allowing() const { return policy_.allow; }
  [[nodiscard]] const policy::Floor* floor() const { return policy_.floor.get(); }

  // Empty where every request is allowed.
  [[nodiscard]] std::vector<protocol::wire::RequestRule> request_rules(
      const protocol::HostPort& target, bool is_private) const;

  // The names that a connection made by address may not ask for.
  [[nodiscard]] std::vector<std::string> denied_hosts(std::uint16_t port) const;

 private:
  [[nodiscard]] Verdict unknown(const protocol::HostPort& target) const;
  [[nodiscard]] Verdict allowed_by(const policy::NetworkRule& rule) const;

  policy::NetworkPolicy policy_;
  // By place in policy_.allow. Every connection asks for its rule's several times.
  mutable std::map<std::ptrdiff_t, std::string> citations_;
};

// Those for which names_loopback() holds by this rule.
std::vector<sandbox::Egress::LoopbackRoute> loopback_routes(const policy::NetworkRule& rule);

// "example.com", "*.example.com", "10.0.0.0/8" or "*".
std::string host_pattern(const policy::NetworkRule& rule);

// The flag that allows the target, ready to paste.
std::string allow_flag(const protocol::HostPort& target, bool is_private);

}  // namespace corral::network
