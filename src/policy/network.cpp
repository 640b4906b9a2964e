#include "policy/network.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace corral::policy {
namespace {

using Kind = NetworkRule::Kind;

constexpr std::size_t kMaxNameLength = 253;
constexpr std::size_t kMaxLabelLength = 63;

std::vector<std::uint16_t> web_ports() {
  return {443, 80};
}

bool is_localhost(std::string_view host) {
  return host == "localhost" || host == "127.0.0.1" || host == "::1";
}

struct HostAndPorts {
  std::string_view host;
  std::optional<std::string_view> ports;
};

HostAndPorts split_ports(std::string_view text) {
  const std::size_t bracket = text.find(']');
  if (text.starts_with('[') && bracket != std::string_view::npos) {
    const std::string_view host = text.substr(1, bracket - 1);
    const std::string_view rest = text.substr(bracket + 1);
    if (!Subnet::parse(host)) return {text, std::nullopt};
    if (rest.empty()) return {host, std::nullopt};
    if (rest.starts_with(':')) return {host, rest.substr(1)};
  }
  // With more than one colon it is a bare IPv6 address.
  if (std::ranges::count(text, ':') != 1) return {text, std::nullopt};
  const std::size_t colon = text.find(':');
  return {text.substr(0, colon), text.substr(colon + 1)};
}

std::vector<std::uint16_t> parse_ports(std::string_view text, const Origin& origin) {
  std::vector<std::uint16_t> ports;
  if (text == "*") return ports;
  for (const std::string_view port : split(text, ',')) ports.push_back(parse_port(port, origin));
  if (ports.empty()) ports.push_back(parse_port(text, origin));
  return ports;
}

bool is_label(std::string_view label) {
  return label.size() <= kMaxLabelLength &&
         label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string::npos;
}

// Resolvers read 127.1 and 0x7f000001 as addresses, so a name may not end in a number.
bool is_number_label(std::string_view label) {
  return label.starts_with("0x") || label.find_first_not_of("0123456789") == std::string::npos;
}

void check_wildcards(std::string_view host, std::string_view name, const Origin& origin) {
  const std::size_t star = name.rfind('*');
  if (star == std::string_view::npos) return;
  const std::size_t dot = name.find('.', star);
  const std::string_view parent = dot == std::string_view::npos ? ".example.com" : name.substr(dot);
  throw error_at(origin, fmt::format("\"{}\": * can only be the whole first label of a name", host),
                 {{"name each host, or all of them", fmt::format("\"*{}\"", parent)}});
}

void check_name(std::string_view host, std::string_view name, const Origin& origin) {
  check_wildcards(host, name, origin);
  if (std::ranges::any_of(name, [](unsigned char byte) { return byte >= 0x80; })) {
    throw error_at(origin, fmt::format("\"{}\" has letters outside ASCII", host),
                   {{"write its punycode form", "xn--..."}});
  }
  const std::vector<std::string_view> labels = split(name, '.');
  const bool no_empty_label = std::ssize(labels) == std::ranges::count(name, '.') + 1;
  if (!no_empty_label || name.size() > kMaxNameLength || !std::ranges::all_of(labels, is_label) ||
      is_number_label(labels.back())) {
    throw error_at(
        origin, fmt::format("\"{}\" is not a host name or an address", host),
        {{"for example", "example.com, \"*.example.com\", 10.0.0.0/8:22, [fd00::1]:22"}});
  }
}

void read_host(NetworkRule& rule, std::string_view host) {
  std::string name = lowercase(host);
  if (const std::optional<Subnet> subnet = Subnet::parse(name)) {
    rule.kind = Kind::Addresses;
    rule.subnet = *subnet;
    return;
  }
  if (name == "*") {
    rule.kind = Kind::AnyPublic;
    return;
  }
  if (name.ends_with('.')) name.pop_back();
  if (name.starts_with("*.")) {
    rule.kind = Kind::Subdomains;
    name.erase(0, 2);
  } else if (name == "localhost") {
    rule.kind = Kind::Localhost;
  }
  check_name(host, name, rule.origin);
  rule.name = std::move(name);
}

void refuse_url(std::string_view text, const Origin& origin) {
  const std::size_t scheme = text.find("://");
  if (scheme == std::string_view::npos) return;
  const std::string_view rest = text.substr(scheme + 3);
  throw error_at(origin, fmt::format("\"{}\" is a URL, and a rule names a host", text),
                 {{"write", std::string(rest.substr(0, rest.find('/')))}});
}

// Leaves `ports` empty where the text names none.
NetworkRule read_rule(std::string_view text, const Origin& origin) {
  refuse_url(text, origin);
  const HostAndPorts parts = split_ports(text);
  NetworkRule rule;
  rule.origin = origin;
  read_host(rule, parts.host);
  if (parts.ports) rule.ports = parse_ports(*parts.ports, origin);
  return rule;
}

std::string host_text(const NetworkRule& rule) {
  switch (rule.kind) {
    case Kind::AnyPublic:
      return "*";
    case Kind::Subdomains:
      return "*." + rule.name;
    case Kind::Addresses:
      return rule.subnet.address.is_v4() ? rule.subnet.text() : "[" + rule.subnet.text() + "]";
    case Kind::Localhost:
      return "localhost";
    case Kind::Name:
      break;
  }
  return rule.name;
}

}  // namespace

bool NetworkRule::matches_host(std::string_view host) const {
  switch (kind) {
    case Kind::AnyPublic:
      return !is_localhost(host);
    case Kind::Subdomains:
      return host.size() > name.size() + 1 && host.ends_with(name) &&
             host[host.size() - name.size() - 1] == '.';
    case Kind::Addresses: {
      const std::optional<IpAddress> address = IpAddress::parse(host);
      return address && subnet.contains(*address);
    }
    case Kind::Localhost:
      return is_localhost(host);
    case Kind::Name:
      break;
  }
  return host == name;
}

bool NetworkRule::matches(std::string_view host, std::uint16_t port) const {
  return (ports.empty() || std::ranges::find(ports, port) != ports.end()) && matches_host(host);
}

std::string NetworkRule::text() const {
  std::string host = host_text(*this);
  const bool named = kind == Kind::Name || kind == Kind::Subdomains;
  if (named ? ports == web_ports() : kind == Kind::AnyPublic && ports.empty()) return host;
  if (ports.empty()) return host + ":*";
  char separator = ':';
  for (const std::uint16_t port : ports) {
    host += std::exchange(separator, ',') + std::to_string(port);
  }
  return host;
}

void mark_private(NetworkRule& rule) {
  if (rule.kind == Kind::AnyPublic) {
    throw error_at(rule.origin, "\"*\" never reaches a private address",
                   {{"name the hosts or the range", "\"*.corp.example\", 10.0.0.0/8:443"}});
  }
  rule.allow_private = true;
}

std::uint16_t parse_port(std::string_view text, const Origin& origin) {
  std::uint16_t port = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (problem != std::errc() || end != text.data() + text.size() || port == 0) {
    throw error_at(origin, fmt::format("\"{}\" is not a port", text),
                   {{"write", "a number from 1 to 65535"}});
  }
  return port;
}

NetworkRule parse_network_rule(std::string_view text, const Origin& origin) {
  text = trim(text);
  NetworkRule rule = read_rule(text, origin);
  if (rule.kind == Kind::Addresses && is_localhost(rule.subnet.text())) {
    rule = {.kind = Kind::Localhost, .name = "localhost", .ports = rule.ports, .origin = origin};
  }
  if (split_ports(text).ports || rule.kind == Kind::AnyPublic) return rule;
  if (rule.kind == Kind::Addresses || rule.kind == Kind::Localhost) {
    throw error_at(origin, fmt::format("\"{}\" needs a port", text),
                   {{"for example", host_text(rule) + ":8080"}});
  }
  rule.ports = web_ports();
  return rule;
}

NetworkRule parse_denied_rule(std::string_view text, const Origin& origin) {
  return read_rule(trim(text), origin);
}

std::string placeholder_for(std::string_view secret_name) {
  // Copilot's program ignores a token that does not start as one of GitHub's.
  const std::string_view prefix = secret_name == "COPILOT_GITHUB_TOKEN" ? "ghu_" : "";
  return fmt::format("{}corral-placeholder-{}", prefix, secret_name);
}

}  // namespace corral::policy
