#include "policy/floor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/path.h"
#include "base/text.h"
#include "policy/layer.h"

namespace corral::policy {
namespace {

template <auto Member>
const Origin* where_switched_on(const Policy& policy) {
  return (policy.*Member).value ? &(policy.*Member).origin : nullptr;
}

template <auto Member>
const Origin* where_listed(const Policy& policy) {
  return (policy.*Member).empty() ? nullptr : &(policy.*Member).front().origin;
}

const Origin* where_prompts_are_skipped(const Policy& policy) {
  return policy.agent && policy.agent->skip_permissions ? &*policy.agent->skip_permissions
                                                        : nullptr;
}

struct FloorFeature {
  std::string_view name;
  const Origin* (*where_used)(const Policy&);
  bool passes_the_gateway_by = false;  // so a floor with `network` forbids it, unless it permits it
};

constexpr auto kFloorFeatures = std::to_array<FloorFeature>({
    {"ask", where_switched_on<&Policy::ask>},
    {"containers", where_switched_on<&Policy::containers>},
    {"dangerously_skip_permissions", where_prompts_are_skipped},
    {"desktop",
     [](const Policy& policy) {
       return policy.desktop.is_set() ? where_switched_on<&Policy::desktop>(policy) : nullptr;
     },
     true},
    {"devices", where_listed<&Policy::devices>, true},
    {"git_ssh", where_switched_on<&Policy::git_ssh>, true},
    {"gpu", where_switched_on<&Policy::gpu>},
    {"image", [](const Policy& policy) { return policy.image ? &policy.image->origin : nullptr; },
     true},
    {"macos_services", where_listed<&Policy::macos_services>, true},
    {"mcp", where_listed<&Policy::mcp>},
    {"nested", where_switched_on<&Policy::nested>},
    {"publish", where_listed<&Policy::publish>},
    {"secrets",
     [](const Policy& policy) -> const Origin* {
       const auto written = policy.written.find("secrets");
       return written == policy.written.end() ? nullptr : &written->second.origin;
     }},
    {"sign", where_switched_on<&Policy::sign>},
    {"sudo", where_switched_on<&Policy::sudo>},
});

std::vector<Setting<std::string>> read_feature_names(const YamlNode* entry) {
  if (entry == nullptr) return {};
  Names names;
  for (const FloorFeature& feature : kFloorFeatures) names.push_back(feature.name);
  std::vector<Setting<std::string>> features;
  for (const YamlNode& item : entry->items()) {
    features.push_back({std::string(names[item.choice(names)]), item.origin});
  }
  return features;
}

void read_floor_features(const YamlNode& document, Floor& floor) {
  floor.forbidden = read_feature_names(document.find("forbid"));
  const std::vector<Setting<std::string>> permitted = read_feature_names(document.find("permit"));
  for (const Setting<std::string>& name : permitted) {
    if (std::ranges::count(floor.forbidden, name.value, &Setting<std::string>::value) == 0)
      continue;
    throw error_at(name.origin, name.value + " is both forbidden and permitted",
                   {{"fix", "keep one of them"}});
  }
  for (const FloorFeature& feature : kFloorFeatures) {
    if (floor.network && feature.passes_the_gateway_by &&
        std::ranges::count(permitted, feature.name, &Setting<std::string>::value) == 0) {
      floor.forbidden.push_back({std::string(feature.name), floor.network->origin});
    }
  }
}

// The keys that a floor shares with any policy, and which mean the same in both.
Names shared_floor_keys() {
  Names keys = {"fs", "deny", "network", "network_deny", "resources"};
  for_each_limit([&](std::string_view key, auto /*member*/) { keys.push_back(key); });
  return keys;
}

Layer read_shared_floor_keys(const YamlNode& document, const Folders& folders) {
  const Names keys = shared_floor_keys();
  Layer layer;
  for (const YamlNode& entry : document.entries()) {
    if (std::ranges::count(keys, entry.key) > 0) read_key(entry, folders, layer);
  }
  return layer;
}

void add_once(std::vector<FileRule>& rules, FileRule rule) {
  const auto is_same = [&](const FileRule& other) {
    return other.access == rule.access && other.path == rule.path && other.glob == rule.glob;
  };
  if (std::ranges::none_of(rules, is_same)) rules.push_back(std::move(rule));
}

void read_floor_paths(const YamlNode& document, const Folders& folders, Floor& floor) {
  for (FileRule& rule : read_shared_floor_keys(document, folders).fs.rules) {
    if (rule.access < Access::DenyWrite) {
      throw error_at(rule.origin, "a floor grants no path",
                     {{"fix", "keep only deny: and deny-write: rules here"}});
    }
    if (rule.written.starts_with("**/")) {
      add_once(floor.denials_anywhere, {rule.access, "/", rule.glob, rule.origin});
    }
    add_once(floor.denials, std::move(rule));
  }
  const YamlNode* sockets = document.find("sockets");
  if (sockets == nullptr) return;
  if (!floor.sockets) floor.sockets = {{}, sockets->origin};
  for (const YamlNode& item : sockets->items()) {
    add_once(floor.sockets->value,
             parse_file_rules(Access::ReadWrite, trim(item.text()), item.origin, folders).front());
  }
}

void read_floor_network(const YamlNode& document, NetworkPolicy network, Floor& floor) {
  floor.denied_hosts = std::move(network.deny);
  if (const YamlNode* proxies = document.find("proxies")) {
    floor.proxies = {{}, proxies->origin};
    for (const YamlNode& item : proxies->items())
      floor.proxies->value.push_back(parse_denied_rule(item.text(), item.origin));
  }
  const YamlNode* widest = document.find("network");
  if (widest == nullptr) return;
  floor.network = {std::move(network.allow), widest->origin};
  if (!floor.proxies) floor.proxies = {{}, widest->origin};
  if (!floor.sockets) floor.sockets = {{}, widest->origin};
}

}  // namespace

Floor read_floor(std::string text, Folders folders, const std::vector<std::string>& homes) {
  Origin file = file_origin(Origin::Layer::Floor, kFloorPath, folders);
  file.source = kFloorPath;
  const YamlNode document = parse_document(text, file);
  Names keys = shared_floor_keys();
  keys.insert(keys.end(), {"proxies", "sockets", "forbid", "permit"});
  for (const YamlNode& entry : document.entries()) {
    if (std::ranges::count(keys, entry.key) > 0 ||
        std::ranges::count(policy_keys(), entry.key) == 0)
      continue;
    throw error_at(entry.origin, in_quotes(entry.key) + " is not a key of a floor",
                   {{"it takes", join({keys.begin(), keys.end()}, ", ")}});
  }
  document.check_keys(keys);

  Floor floor{.text = std::move(text)};
  Layer shared = read_shared_floor_keys(document, folders);
  floor.limits = shared.resources;
  for (const std::string& home : homes) {
    folders.home = home;
    read_floor_paths(document, folders, floor);
  }
  read_floor_network(document, std::move(shared.network), floor);
  read_floor_features(document, floor);
  // Root's sandbox could otherwise rewrite it.
  floor.denials.push_back({Access::DenyWrite, std::string(kFloorPath), "", file});
  return floor;
}

Error floor_refusal(const Origin& floor, std::string_view reason, const Origin& asked,
                    std::vector<Fix> fixes) {
  fixes.push_back({fixes.empty() ? "fix" : "or",
                   "leave it out, or ask this machine's administrator to allow it"});
  return coded(
      ErrorCode::Policy,
      error_at(floor, fmt::format("this machine {} ({})", reason, asked.text()), std::move(fixes)));
}

void refuse_if_forbidden(const Floor& floor, std::string_view feature, const Origin& asked) {
  const auto found = std::ranges::find(floor.forbidden, feature, &Setting<std::string>::value);
  if (found != floor.forbidden.end())
    throw floor_refusal(found->origin, "forbids " + found->value, asked);
}

void refuse_forbidden_features(const Policy& policy, const Floor& floor) {
  for (const FloorFeature& feature : kFloorFeatures) {
    if (const Origin* asked = feature.where_used(policy))
      refuse_if_forbidden(floor, feature.name, *asked);
  }
}

}  // namespace corral::policy
