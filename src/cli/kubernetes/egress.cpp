// A NetworkPolicy knows addresses and ports, not names, so this is the nearest fence around the
// rules that corral enforces inside the pod.

#include <fmt/format.h>

#include <set>

#include "cli/kubernetes/job.h"

namespace corral::cli {
namespace {

Json port_list(const std::vector<std::uint16_t>& ports) {
  Json list = Json::array();
  for (const std::uint16_t port : ports)
    list.push(Json::object({{"protocol", "TCP"}, {"port", port}}));
  return ports.empty() ? list.push(Json::object({{"protocol", "TCP"}})) : list;
}

Json ip_block(std::string_view cidr, const std::vector<std::string>& except = {}) {
  Json block = Json::object({{"cidr", cidr}});
  if (!except.empty()) block.set("except", except);
  return Json::object({{"ipBlock", block}});
}

// Kubernetes wants no bit set past the prefix.
std::string cidr_of(Subnet subnet) {
  constexpr int kBitsBeforeV4 = 96;
  for (int bit = subnet.prefix_bits; bit < 128; ++bit) {
    subnet.address.bytes.at(bit / 8) &= static_cast<std::uint8_t>(~(0x80U >> (bit % 8)));
  }
  return fmt::format("{}/{}", subnet.address.text(),
                     subnet.prefix_bits - (subnet.address.is_v4() ? kBitsBeforeV4 : 0));
}

Json peers_of(const policy::NetworkRule& rule) {
  Json peers = Json::array();
  if (rule.kind == policy::NetworkRule::Kind::Addresses)
    return peers.push(ip_block(cidr_of(rule.subnet)));
  if (rule.allow_private) {
    // Some network plugins match a pod only by a selector, never by its address.
    return peers.push(ip_block("0.0.0.0/0", {"169.254.0.0/16"}))
        .push(ip_block("::/0", {"fe80::/10"}))
        .push(Json::object({{"namespaceSelector", Json::object()}}));
  }
  return peers
      .push(ip_block("0.0.0.0/0", {"10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12",
                                   "192.168.0.0/16"}))
      .push(ip_block("2000::/3"));
}

Json cluster_dns_rule() {
  const Json system = Json::object({{"kubernetes.io/metadata.name", "kube-system"}});
  const Json peer = Json::object({{"namespaceSelector", Json::object({{"matchLabels", system}})}});
  return Json::object(
      {{"to", Json::array().push(peer)},
       {"ports", port_list({53}).push(Json::object({{"protocol", "UDP"}, {"port", 53}}))}});
}

}  // namespace

Json egress_rules(const policy::NetworkPolicy& network) {
  Json rules = Json::array();
  std::set<std::string> seen;
  const auto add = [&](const Json& rule) {
    if (seen.insert(rule.compact()).second) rules.push(rule);
  };
  for (const policy::NetworkRule& rule : network.allow) {
    if (rule.kind != policy::NetworkRule::Kind::Addresses) add(cluster_dns_rule());
    add(Json::object({{"to", peers_of(rule)}, {"ports", port_list(rule.ports)}}));
  }
  return rules;
}

}  // namespace corral::cli
