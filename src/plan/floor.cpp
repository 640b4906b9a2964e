#include "plan/floor.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/path.h"
#include "base/text.h"
#include "policy/floor.h"
#include "policy/glob.h"

namespace corral::plan {
namespace {

class FloorDenials {
 public:
  FloorDenials(const policy::Policy& policy, const host::HostFacts& host) : floor_(*policy.floor) {
    for (std::size_t index = 0; index < policy.fs.rules.size(); ++index) {
      const policy::FileRule& rule = policy.fs.rules[index];
      if (!policy::is_of_floor(rule.origin)) continue;
      for (const ResolvedPath& where : host.rule_paths[index]) {
        // As for any denial, a link to /dev/null protects nothing.
        if (where.links.empty() || !host::is_kernel_path(where.path))
          by_path_.emplace(where.path, &rule);
      }
    }
  }

  // The rule that forbids this use of the path, if any. A "**/" glob speaks of what the user
  // grants, and not of the system's folders and toolchains.
  [[nodiscard]] const policy::FileRule* against(std::string_view path, bool writes,
                                                bool is_users) const {
    const auto forbids = [&](const policy::FileRule& rule) {
      return writes || rule.access == policy::Access::Deny;
    };
    for (const policy::FileRule& rule : floor_.denials_anywhere) {
      if (is_users && forbids(rule) &&
          policy::matches_path(rule.glob + "/**", relative_to(path, "/"))) {
        return &rule;
      }
    }
    for (std::string_view folder = path;; folder = parent_of(folder)) {
      for (auto [at, end] = by_path_.equal_range(folder); at != end; ++at) {
        if (forbids(*at->second)) return at->second;
      }
      if (folder == "/") return nullptr;
    }
  }

 private:
  const policy::Floor& floor_;
  std::multimap<std::string, const policy::FileRule*, std::less<>> by_path_;
};

Error denied_by_floor(const policy::FileRule& denial, std::string_view path,
                      const policy::Origin& asked, const host::HostFacts& host) {
  const bool hides = denial.access == policy::Access::Deny;
  std::vector<Fix> fixes;
  if (!hides) {
    fixes.push_back({"to read it", path == host.locations.project ? "workspace: readonly"
                                                                  : "--ro " + shell_quote(path)});
  }
  return policy::floor_refusal(denial.origin,
                               fmt::format("lets no sandbox {} {}", hides ? "see" : "write",
                                           abbreviate(path, host.locations.home)),
                               asked, fixes);
}

// By where it leads, or a link of the user's could give any socket a listed name.
bool is_listed_socket(const std::vector<policy::FileRule>& listed, const ResolvedPath& where,
                      const host::HostFacts& host) {
  std::vector<std::string> names = {where.path};
  // Systems have links of their own to these.
  if (is_within(where.path, "/run")) names.push_back("/var" + where.path);
  if (host.platform == host::Platform::Macos && is_within(where.path, "/private"))
    names.push_back(join_path("/", relative_to(where.path, "/private")));
  return std::ranges::any_of(listed, [&](const policy::FileRule& rule) {
    return std::ranges::any_of(names, [&](const std::string& name) {
      if (rule.glob.empty()) return name == rule.path;
      return is_within(name, rule.path) &&
             policy::matches_path(rule.glob, relative_to(name, rule.path));
    });
  });
}

void refuse_unlisted_sockets(const policy::Policy& policy, const host::HostFacts& host) {
  const auto& listed = policy.floor->sockets;
  for (std::size_t index = 0; listed && index < policy.sockets.size(); ++index) {
    if (is_listed_socket(listed->value, host.sockets[index], host)) continue;
    throw policy::floor_refusal(listed->origin,
                                "does not allow the socket " + host.sockets[index].path,
                                policy.sockets[index].origin);
  }
}

void describe_floor(const policy::Floor& floor, Plan& plan) {
  const auto add = [&](const char* area, std::string rule, std::string subject,
                       const policy::Origin& origin) {
    plan.explanation.rows.push_back(
        {area, std::move(rule), std::move(subject), origin, "the floor: more is refused"});
  };
  if (floor.network) {
    if (floor.network->value.empty()) add("network", "at most none", "", floor.network->origin);
    for (const policy::NetworkRule& rule : floor.network->value)
      add("network", "at most " + describe(rule), "", rule.origin);
  }
  if (floor.proxies) {
    std::vector<std::string> texts;
    for (const policy::NetworkRule& rule : floor.proxies->value) texts.push_back(rule.text());
    add("network", "proxies: " + (texts.empty() ? "none" : join(texts, ", ")), "",
        floor.proxies->origin);
  }
  if (floor.sockets) {
    std::vector<std::string> texts;
    for (const policy::FileRule& rule : floor.sockets->value) texts.push_back(rule.written);
    add("process", "sockets", texts.empty() ? "none" : "at most " + join(texts, ", "),
        floor.sockets->origin);
  }
  for (const auto& feature : floor.forbidden)
    add("process", "forbid", feature.value, feature.origin);
}

}  // namespace

std::vector<PathRule> keep_to_floor(std::vector<PathRule> path_rules, const policy::Policy& policy,
                                    const host::HostFacts& host) {
  if (!policy.floor) return path_rules;
  const FloorDenials denials(policy, host);
  std::erase_if(path_rules, [&](const PathRule& path_rule) {
    const Mount& mount = path_rule.mount;
    const bool is_special = mount.kind == Mount::Kind::Socket || mount.kind == Mount::Kind::Device;
    if (mount.kind != Mount::Kind::Host && !is_special) return false;
    const bool is_named = path_rule.strength == PathRule::Strength::Named ||
                          path_rule.strength == PathRule::Strength::Project;
    const policy::FileRule* denial =
        denials.against(mount.path, mount.writable || is_special,
                        is_named || path_rule.strength == PathRule::Strength::GlobGrant);
    if (denial != nullptr && is_named)
      throw denied_by_floor(*denial, mount.path, path_rule.origin, host);
    return denial != nullptr;
  });
  return path_rules;
}

void plan_floor(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  if (!policy.floor) return;
  refuse_unlisted_sockets(policy, host);
  const FloorDenials denials(policy, host);
  for (const auto& [place, file] : host.agent.files) {
    if (file.source.empty()) continue;
    if (const policy::FileRule* denial = denials.against(file.source, false, false)) {
      const policy::Agent& agent = policy.agent.value();
      throw denied_by_floor(*denial, file.source,
                            agent.settings ? agent.settings->origin : agent.origin, host);
    }
  }
  describe_floor(*policy.floor, plan);
}

}  // namespace corral::plan
