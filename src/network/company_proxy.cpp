#include "network/company_proxy.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "policy/floor.h"
#include "protocol/encoding.h"

namespace corral::network {
namespace {

const host::Environment::value_type* proxy_variable(const host::Environment& host,
                                                    const std::string& name) {
  for (const std::string& spelling : {lowercase(name), name}) {
    const auto found = host.find(spelling);
    if (found != host.end() && !trim(found->second).empty()) return &*found;
  }
  return nullptr;
}

std::optional<CompanyProxy> parse_proxy_url(std::string_view url) {
  if (const std::size_t scheme = url.find("://"); scheme != std::string_view::npos) {
    if (lowercase(url.substr(0, scheme)) != "http") return std::nullopt;
    url.remove_prefix(scheme + 3);
  }
  CompanyProxy proxy;
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    const std::string_view written = url.substr(0, at);
    std::string login = protocol::percent_decode(written).value_or(std::string(written));
    if (written.find(':') == std::string_view::npos) login += ':';
    proxy.credential = protocol::to_base64(login);
    url.remove_prefix(at + 1);
  }
  const std::optional<protocol::HostPort> address =
      protocol::HostPort::parse(url.substr(0, url.find('/')));
  if (!address) return std::nullopt;
  proxy.address = *address;
  if (proxy.address.port == 0) proxy.address.port = 80;
  return proxy;
}

void refuse_unlisted_proxy(const protocol::HostPort& proxy, const std::string& variable,
                           const policy::Floor* floor) {
  const auto names_it = [&](const policy::NetworkRule& rule) {
    return rule.matches(proxy.host, proxy.port);
  };
  if (floor == nullptr || !floor->proxies || std::ranges::any_of(floor->proxies->value, names_it))
    return;
  throw policy::floor_refusal(floor->proxies->origin, "does not allow the proxy " + proxy.text(),
                              {.source = "$" + variable},
                              {{"go without", fmt::format("env -u {} corral ...", variable)}});
}

std::optional<CompanyProxy> read_proxy(const host::Environment& host, const std::string& name,
                                       const policy::Floor* floor) {
  const auto* variable = proxy_variable(host, name);
  if (variable == nullptr) return std::nullopt;
  std::optional<CompanyProxy> proxy = parse_proxy_url(trim(variable->second));
  if (proxy) {
    refuse_unlisted_proxy(proxy->address, variable->first, floor);
    return proxy;
  }
  throw Error(fmt::format("${} does not name an http:// proxy, the one kind that corral can use",
                          variable->first),
              {{"write it as", "http://[USER:PASSWORD@]HOST:PORT"},
               {"or go without", fmt::format("env -u {} corral ...", variable->first)}});
}

bool is_exception(std::string_view entry, const protocol::HostPort& target) {
  if (entry == "*") return true;
  if (const std::optional<Subnet> subnet = Subnet::parse(entry)) {
    const std::optional<IpAddress> address = IpAddress::parse(target.host);
    return address && subnet->contains(*address);
  }
  entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
  const std::optional<protocol::HostPort> named = protocol::HostPort::parse(entry);
  return named && (named->port == 0 || named->port == target.port) &&
         (target.host == named->host || target.host.ends_with("." + named->host));
}

}  // namespace

CompanyProxies::CompanyProxies(const host::Environment& host, const policy::Floor* floor)
    : for_port_80_(read_proxy(host, "HTTP_PROXY", floor)),
      for_other_ports_(read_proxy(host, "HTTPS_PROXY", floor)) {
  if (const auto* variable = proxy_variable(host, "NO_PROXY")) {
    for (const std::string_view piece : split(variable->second, ',')) {
      for (const std::string_view entry : split(piece, ' ')) exceptions_.emplace_back(entry);
    }
  }
}

const CompanyProxy* CompanyProxies::for_target(const protocol::HostPort& target) const {
  const std::optional<CompanyProxy>& proxy = target.port == 80 ? for_port_80_ : for_other_ports_;
  if (!proxy || target.host == "localhost" || is_exception("127.0.0.0/8", target)) return nullptr;
  const auto applies = [&](const std::string& entry) { return is_exception(entry, target); };
  return std::ranges::any_of(exceptions_, applies) ? nullptr : &*proxy;
}

}  // namespace corral::network
