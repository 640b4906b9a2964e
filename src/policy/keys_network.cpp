#include <algorithm>
#include <set>

#include "base/text.h"
#include "policy/key_values.h"
#include "policy/keys.h"
#include "policy/presets.h"

namespace corral::policy {
namespace {

constexpr std::string_view kPresetPrefix = "preset:";

// The name in `preset:NAME`, which YAML reads as a map if a space follows the colon.
std::optional<std::string> preset_named(const YamlNode& item) {
  if (item.kind == YamlNode::Kind::Map) {
    const YamlNode* name = item.children.size() == 1 ? item.find("preset") : nullptr;
    return name != nullptr ? std::optional(lowercase(name->text())) : std::nullopt;
  }
  const std::string text = lowercase(trim(item.text()));
  if (!text.starts_with(kPresetPrefix)) return std::nullopt;
  return std::string(trim(std::string_view(text).substr(kPresetPrefix.size())));
}

// An empty list would have to mean either all or none.
std::span<const YamlNode> some_items(const YamlNode& list) {
  if (list.items().empty()) {
    throw error_at(list.origin, in_quotes(list.key) + " is an empty list",
                   {{"fix", "name at least one, or remove the key"}});
  }
  return list.items();
}

std::string read_method(const YamlNode& item) {
  const Names methods = {"get",     "head",  "post",     "put",       "patch", "delete",
                         "options", "trace", "propfind", "proppatch", "mkcol", "copy",
                         "move",    "lock",  "unlock",   "report",    "query"};
  std::string method(methods[item.choice(methods)]);
  for (char& letter : method) letter = static_cast<char>(letter - 'a' + 'A');
  return method;
}

std::string read_url_path(const YamlNode& item) {
  const std::string& path = item.text();
  const bool spaced = std::ranges::any_of(path, [](unsigned char byte) { return byte <= ' '; });
  if (!path.starts_with('/') || spaced || path.find_first_of("?#") != std::string::npos) {
    throw error_at(item.origin,
                   in_quotes(path) + " must start with / and hold no query, fragment or space",
                   {{"for example", "\"/v2/**\""}});
  }
  return path;
}

NetworkRule read_host_and_ports(const YamlNode& map) {
  std::string text(trim(map.require("host").text()));
  const YamlNode* ports = map.find("ports");
  if (ports == nullptr) return parse_network_rule(text, map.origin);
  if (!parse_denied_rule(text, map.origin).ports.empty()) {
    throw error_at(ports->origin, "both \"host\" and \"ports\" name a port",
                   {{"fix", "keep one of them"}});
  }
  if (text.find(':') != std::string::npos && !text.starts_with('[')) text = '[' + text + ']';
  char separator = ':';
  for (const YamlNode& port : some_items(*ports))
    text += std::exchange(separator, ',') + port.text();
  return parse_network_rule(text, map.origin);
}

NetworkRule read_rule_map(const YamlNode& map) {
  map.check_keys({"host", "ports", "private", "methods", "paths"});
  NetworkRule rule = read_host_and_ports(map);
  if (const YamlNode* is_private = map.find("private");
      is_private != nullptr && is_private->truth()) {
    mark_private(rule);
  }
  if (const YamlNode* methods = map.find("methods")) {
    for (const YamlNode& item : some_items(*methods)) rule.methods.push_back(read_method(item));
  }
  if (const YamlNode* paths = map.find("paths")) {
    for (const YamlNode& item : some_items(*paths)) rule.paths.push_back(read_url_path(item));
  }
  return rule;
}

// As a host's name, each of these words would silently mean something else.
void refuse_keyword(const YamlNode& item) {
  const Names words = {"all", "any", "true", "false", "yes", "no", "on", "off"};
  const std::string word = lowercase(trim(item.text()));
  if (std::ranges::count(words, word) == 0 && !nearest_name(word, {"none"})) return;
  throw error_at(item.origin, in_quotes(item.value) + " is not a network rule",
                 {{"for no network", "network: none, or --offline"},
                  {"for any public host", "network: \"*\""},
                  {"for a host of that name", word + ":443"}});
}

}  // namespace

std::vector<NetworkRule> read_network_item(const YamlNode& item) {
  if (const auto preset = preset_named(item)) return preset_rules(*preset, item.origin);
  if (item.kind == YamlNode::Kind::Map) return {read_rule_map(item)};
  refuse_keyword(item);
  return {parse_network_rule(item.text(), item.origin)};
}

void read_network(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  const std::span<const YamlNode> items = entry.items();
  if (items.size() == 1 && items[0].is("none") && entry.origin.layer != Origin::Layer::Flag) {
    layer.network.closed = entry.origin;
    return;
  }
  std::set<std::string> presets;
  for (const YamlNode& item : items) {
    if (const auto name = preset_named(item); name && !presets.insert(*name).second) continue;
    for (NetworkRule& rule : read_network_item(item))
      layer.network.allow.push_back(std::move(rule));
  }
}

void read_network_deny(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  for (const YamlNode& item : entry.items()) {
    if (preset_named(item) || item.kind == YamlNode::Kind::Map) {
      throw error_at(item.origin, "network_deny takes hosts, not presets or maps",
                     {{"for example", "network_deny: [example.com, \"*.example.org:22\"]"}});
    }
    refuse_keyword(item);
    NetworkRule rule = parse_denied_rule(item.text(), item.origin);
    layer.network.deny.push_back(rule);
    if (rule.kind == NetworkRule::Kind::AnyPublic) {
      rule.kind = NetworkRule::Kind::Localhost;
      layer.network.deny.push_back(rule);
    }
  }
}

void read_private_flag(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  for (NetworkRule& rule : read_network_item(flag)) {
    mark_private(rule);
    layer.network.allow.push_back(std::move(rule));
  }
}

void merge_network(Layer& all, const Layer& later) {
  NetworkPolicy& network = all.network;
  if (later.cleared.value[kNetworkSection]) network.allow.clear();
  network.allow.insert(network.allow.end(), later.network.allow.begin(), later.network.allow.end());
  network.deny.insert(network.deny.end(), later.network.deny.begin(), later.network.deny.end());
  if (later.network.closed) {
    network.closed = later.network.closed;
    network.allow.clear();
  }
}

void find_network_widenings(OverlayComparison& comparison) {
  for (const NetworkRule& rule : comparison.layer.network.allow) {
    std::string text = "allows " + rule.text();
    if (!rule.preset.empty()) text += " (preset:" + rule.preset + ")";
    if (!rule.methods.empty()) text.append(" ").append(join(rule.methods, ","));
    if (!rule.paths.empty()) text.append(" ").append(join(rule.paths, " "));
    if (rule.allow_private) text += ", at a private address too";
    comparison.add(std::move(text), rule.origin);
  }
}

void read_isolation(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  if (entry.is("privileged")) {
    throw error_at(entry.origin,
                   "\"isolation: privileged\" is refused: corral never runs unconfined",
                   {{"grant what is needed", "isolation: network, and fs: [\"rw:PATH\"]"}});
  }
  const std::size_t level = entry.choice({kIsolationNames.begin() + 1, kIsolationNames.end()}) + 1;
  layer.isolation = {static_cast<Isolation>(level), entry.origin};
}

void merge_isolation(Layer& all, const Layer& later) {
  if (later.cleared.value[kNetworkSection] && all.isolation.value == Isolation::Network)
    all.isolation = {};
  replace_if_set(all.isolation, later.isolation);
}

void find_isolation_widenings(OverlayComparison& comparison) {
  const Setting<Isolation>& level = comparison.layer.isolation;
  const bool was_strict = comparison.below.isolation.value == Isolation::Strict;
  if (level.value == Isolation::Network) {
    comparison.add("allows any public host", level.origin);
  } else if (level.is_set() && level.value != Isolation::Strict && was_strict) {
    comparison.add("lifts \"isolation: strict\"", level.origin);
  }
}

}  // namespace corral::policy
