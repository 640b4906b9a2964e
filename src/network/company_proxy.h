#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/network.h"
#include "protocol/host_name.h"

namespace corral::network {

struct CompanyProxy {
  protocol::HostPort address;
  std::string credential;  // for Basic, encoded; empty if there is none
};

// The proxies that the host's HTTPS_PROXY, HTTP_PROXY and NO_PROXY name, in either letter case.
class CompanyProxies {
 public:
  CompanyProxies() = default;
  // Throws if one is not an http:// proxy. No message holds its password. Nor may
  // one be missing from the floor's list, as a proxy chooses where a connection ends.
  explicit CompanyProxies(const host::Environment& host, const policy::Floor* floor = nullptr);

  // Null where the target is dialled directly.
  [[nodiscard]] const CompanyProxy* for_target(const protocol::HostPort& target) const;

 private:
  std::optional<CompanyProxy> for_port_80_;
  std::optional<CompanyProxy> for_other_ports_;
  std::vector<std::string> exceptions_;
};

}  // namespace corral::network
