#include "cli/floor_finding.h"

#include <fmt/format.h>

#include "base/text.h"
#include "host/floor_file.h"
#include "policy/layer.h"

namespace corral::cli {
namespace {

std::string summary_of(const policy::Floor& floor) {
  std::vector<std::string> parts;
  // The last denial is corral's own, of the floor's file.
  if (floor.denials.size() > 1) parts.emplace_back("paths");
  if (floor.network || !floor.denied_hosts.empty()) parts.emplace_back("the network");
  if (floor.proxies) parts.emplace_back("proxies");
  if (floor.sockets) parts.emplace_back("sockets");
  policy::for_each_limit([&](std::string_view key, auto member) {
    if (floor.limits.*member) parts.emplace_back(key);
  });
  for (const auto& feature : floor.forbidden) parts.push_back(feature.value);
  return parts.empty() ? "nothing" : join(parts, ", ");
}

}  // namespace

std::optional<host::Finding> examine_floor() {
  try {
    const auto floor = host::find_floor({.current = "/", .home = "/", .project = "/"});
    if (!floor) return std::nullopt;
    return {{.check = "floor",
             .detail = fmt::format("{} restricts {}", policy::kFloorPath, summary_of(*floor))}};
  } catch (const Error& error) {
    return {{"floor", host::Finding::Status::Problem, error.what(), "floor-broken", error.fixes()}};
  }
}

}  // namespace corral::cli
