// srt's domains, and the variables that may be sent to them.

#include <fmt/format.h>

#include <algorithm>

#include "policy/keys.h"
#include "policy/srt/sections.h"

namespace corral::policy {
namespace {

using DomainKind = NetworkRule::Kind;

// No port means every port, as it does in corral's denials.
NetworkRule read_srt_domain(const YamlNode& item) {
  NetworkRule rule = parse_denied_rule(item.text(), item.origin);
  const bool is_named = rule.kind == DomainKind::Name || rule.kind == DomainKind::Subdomains;
  if (rule.kind == DomainKind::AnyPublic || item.value.find('/') != std::string::npos ||
      (is_named && rule.name.find('.') == std::string::npos)) {
    throw error_at(item.origin, in_quotes(item.value) + " is not a domain that srt accepts",
                   {{"for example", "example.com, *.example.com, example.com:443"}});
  }
  if (rule.kind == DomainKind::Addresses) {
    return parse_network_rule(rule.text(), item.origin);  // which knows 127.0.0.1 for localhost
  }
  rule.allow_private = rule.private_ranges_only = is_named;
  return rule;
}

// Whether every host of `inner` is one of `outer`.
bool domain_covers(const NetworkRule& outer, const NetworkRule& inner) {
  if (inner.kind == DomainKind::Addresses) return outer.matches_host(inner.subnet.address.text());
  return outer.matches_host((inner.kind == DomainKind::Subdomains ? "*." : "") + inner.name);
}

// Each named host gets the ports on which it is allowed, so that a secret opens nothing more.
std::vector<NetworkRule> injection_hosts(const YamlNode& entry, const NetworkPolicy& network) {
  if (entry.find("injectHosts") == nullptr) return network.allow;
  std::vector<NetworkRule> hosts;
  for (const YamlNode& item : entry.require("injectHosts").items()) {
    NetworkRule host = read_srt_domain(item);
    const std::size_t before = hosts.size();
    for (const NetworkRule& allowed : network.allow) {
      host.ports = allowed.ports;
      if (domain_covers(allowed, host)) hosts.push_back(host);
    }
    if (hosts.size() == before) {
      throw error_at(item.origin, in_quotes(item.value) + " is not in allowedDomains",
                     {{"fix", "add it there, or remove it here"}});
    }
  }
  return hosts;
}

void drop_excluded_hosts(Secret& secret, const YamlNode* tls) {
  for (const YamlNode& item : srt_list(tls, "excludeDomains")) {
    const NetworkRule excluded = read_srt_domain(item);
    std::erase_if(secret.hosts,
                  [&](const NetworkRule& host) { return domain_covers(excluded, host); });
    for (const NetworkRule& host : secret.hosts) {
      if (!domain_covers(host, excluded)) continue;
      throw error_at(item.origin,
                     fmt::format("{} would be sent to {} too", secret.name, item.value),
                     {{"fix", "name each of its hosts in injectHosts, with no wildcard"}});
    }
  }
}

Secret read_masked_variable(const YamlNode& entry, const YamlNode& network, const Layer& layer) {
  const std::string& name = entry.require("name").text();
  Secret secret{.name = name,
                .hosts = injection_hosts(entry, layer.network),
                .words = {name},
                .optional = true,
                .origin = entry.origin};
  drop_excluded_hosts(secret, network.find("tlsTerminate"));
  if (secret.hosts.empty()) {
    throw error_at(entry.origin, name + " is masked, but no host may get it",
                   {{"name one in injectHosts, or hide it", R"("mode": "deny")"}});
  }
  return secret;
}

void read_srt_variable(const YamlNode& entry, const YamlNode& network, Layer& layer) {
  const Names partial = {"extract", "onExtractNoMatch", "decode", "maskClaims"};
  Names known = {"name", "mode", "injectHosts"};
  known.insert(known.end(), partial.begin(), partial.end());
  entry.check_keys(known);
  if (entry.require("mode").choice({"deny", "mask"}) == 0) {
    layer.env.withheld.push_back({entry.require("name").text(), entry.origin});
    return;
  }
  for (const std::string_view key : partial) {
    if (const YamlNode* part = entry.find(key)) {
      throw error_at(part->origin, "corral cannot honour srt's " + part->key,
                     {{"remove it", "corral masks a variable's whole value"}});
    }
  }
  layer.secrets.push_back(read_masked_variable(entry, network, layer));
}

void read_safe_directories(const YamlNode& document, EnvPolicy& env) {
  std::size_t count = 0;
  for (const YamlNode& item : srt_list(document.find("git"), "safeDirectories")) {
    env.set[fmt::format("GIT_CONFIG_KEY_{}", count)] = {"safe.directory", item.origin};
    env.set[fmt::format("GIT_CONFIG_VALUE_{}", count)] = {item.text(), item.origin};
    env.set["GIT_CONFIG_COUNT"] = {std::to_string(++count), item.origin};
  }
}

}  // namespace

void read_srt_network(const YamlNode& network, Layer& layer) {
  layer.isolation = {Isolation::Standard, network.origin};  // srt implies no agent's hosts
  for (const YamlNode& item : network.require("allowedDomains").items()) {
    layer.network.allow.push_back(read_srt_domain(item));
  }
  read_network_deny(network.require("deniedDomains"), {}, layer);
  for (const YamlNode& item : srt_list(&network, "deniedResolvedAddresses")) {
    NetworkRule rule = parse_denied_rule(item.text(), item.origin);
    if (rule.kind != DomainKind::Addresses) {
      throw error_at(item.origin, in_quotes(item.value) + " is not an address",
                     {{"for example", "10.0.0.0/8"}});
    }
    layer.network.deny.push_back(std::move(rule));
  }
}

void read_srt_variables(const YamlNode& document, Layer& layer) {
  layer.env.pass.push_back({"*", document.origin});
  layer.env.set["TMPDIR"] = {"/tmp", document.origin};  // the host's is not writable
  for (const YamlNode& entry : srt_list(document.find("credentials"), "envVars")) {
    read_srt_variable(entry, document.require("network"), layer);
  }
  read_safe_directories(document, layer.env);
}

}  // namespace corral::policy
