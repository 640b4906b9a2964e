#include "network/dialer/floor_rules.h"

#include <algorithm>

#include "base/text.h"
#include "network/dialer/network_acl.h"
#include "network/dialer/special_addresses.h"
#include "plan/network.h"
#include "policy/glob.h"

namespace corral::network {
namespace {

using policy::NetworkRule;

bool covers_addresses(const NetworkRule& wide, const Subnet& subnet) {
  if (wide.kind == NetworkRule::Kind::Addresses &&
      (wide.subnet.prefix_bits > subnet.prefix_bits || !wide.subnet.contains(subnet.address))) {
    return false;
  }
  const bool is_private = names_private_addresses(subnet) && !special_use(subnet.address).empty();
  if (wide.kind == NetworkRule::Kind::Addresses)
    return !is_private || wide.allow_private || names_private_addresses(wide.subnet);
  return wide.kind == NetworkRule::Kind::AnyPublic && !is_private;
}

bool covers_hosts(const NetworkRule& wide, const NetworkRule& rule) {
  const bool has_fewer_addresses =
      rule.allow_private &&
      (!wide.allow_private || (wide.private_ranges_only && !rule.private_ranges_only));
  switch (rule.kind) {
    case NetworkRule::Kind::Localhost:
    case NetworkRule::Kind::AnyPublic:
      return wide.kind == rule.kind;
    case NetworkRule::Kind::Addresses:
      return covers_addresses(wide, rule.subnet) &&
             (!has_fewer_addresses ||
              (wide.kind == rule.kind && names_private_addresses(wide.subnet)));
    default:
      return wide.matches_host(host_pattern(rule)) && !has_fewer_addresses;
  }
}

bool covers_url_path(std::string_view wide, std::string_view path) {
  const auto is_plain = [](std::string_view text) {
    return text.find_first_of("*?[\\%") == std::string_view::npos;
  };
  if (wide == path || wide == "/**") return true;
  if (wide.find('%') != std::string_view::npos) return false;
  if (is_plain(path)) return policy::matches_path(wide, path);
  if (!wide.ends_with("/**")) return false;
  wide.remove_suffix(2);
  return is_plain(wide) && path.starts_with(wide);
}

// An empty list stands for every value, which only another empty list covers.
template <typename Value>
bool covers_values(const std::vector<Value>& wide, const std::vector<Value>& values) {
  const auto is_listed = [&](const Value& value) { return std::ranges::count(wide, value) > 0; };
  return wide.empty() || (!values.empty() && std::ranges::all_of(values, is_listed));
}

bool covers_rule(const NetworkRule& wide, const NetworkRule& rule) {
  const auto has_path = [&](std::string_view path) {
    return std::ranges::any_of(wide.paths,
                               [&](const auto& pattern) { return covers_url_path(pattern, path); });
  };
  return covers_hosts(wide, rule) && covers_values(wide.ports, rule.ports) &&
         covers_values(wide.methods, rule.methods) &&
         (wide.paths.empty() || (!rule.paths.empty() && std::ranges::all_of(rule.paths, has_path)));
}

// False if they have none in common.
template <typename Value>
bool keep_common(std::vector<Value>& values, const std::vector<Value>& others) {
  if (others.empty()) return true;
  if (values.empty()) values = others;
  std::erase_if(values, [&](const Value& value) { return std::ranges::count(others, value) == 0; });
  return !values.empty();
}

std::optional<NetworkRule> common_part(const NetworkRule& rule, const NetworkRule& wide) {
  NetworkRule part = rule;
  if (!wide.allow_private) part.allow_private = part.private_ranges_only = false;
  if (!covers_hosts(wide, part)) {
    part.kind = wide.kind;
    part.name = wide.name;
    part.subnet = wide.subnet;
  }
  if (!keep_common(part.ports, wide.ports) || !keep_common(part.methods, wide.methods)) return {};
  if (!covers_rule(wide, part)) part.paths = wide.paths;
  // A repository's filter takes no methods or paths beside its own.
  const bool is_filtered_twice = !rule.repository.empty() && wide.is_http();
  if (is_filtered_twice || !covers_rule(wide, part) || !covers_rule(rule, part)) return {};
  return part;
}

}  // namespace

bool is_within_floor(const NetworkRule& rule, const policy::Floor* floor) {
  if (floor == nullptr || !floor->network) return true;
  const auto is_covered = [&](const NetworkRule& part) {
    return std::ranges::any_of(floor->network->value,
                               [&](const NetworkRule& wide) { return covers_rule(wide, part); });
  };
  // Each port may be in another of the floor's rules.
  const auto is_covered_at = [&](std::uint16_t port) {
    NetworkRule part = rule;
    part.ports = {port};
    return is_covered(part);
  };
  return rule.ports.empty() ? is_covered(rule) : std::ranges::all_of(rule.ports, is_covered_at);
}

std::vector<NetworkRule> parts_within_floor(const NetworkRule& rule, const policy::Floor* floor) {
  if (is_within_floor(rule, floor)) return {rule};
  std::vector<NetworkRule> parts;
  for (const NetworkRule& wide : floor->network.value().value) {
    if (auto part = common_part(rule, wide)) parts.push_back(std::move(*part));
  }
  return parts;
}

Error beyond_floor(const NetworkRule& rule, const policy::Floor& floor) {
  constexpr std::size_t kMostShown = 5;
  const auto& widest = floor.network.value();
  std::vector<std::string> near;
  for (const NetworkRule& wide : widest.value) {
    const std::string text = wide.preset.empty() ? plan::describe(wide) : "preset:" + wide.preset;
    const bool is_near =
        wide.matches_host(host_pattern(rule)) || rule.matches_host(host_pattern(wide));
    if (is_near && near.size() < kMostShown && std::ranges::count(near, text) == 0)
      near.push_back(text);
  }
  std::vector<Fix> fixes;
  if (!near.empty()) fixes.push_back({"it allows", join(near, ", ")});
  const std::string asked = rule.preset.empty() ? plan::describe(rule) : "preset:" + rule.preset;
  return policy::floor_refusal(widest.origin, "does not allow " + asked, rule.origin, fixes);
}

}  // namespace corral::network
