#include "host/rule_paths.h"

#include <algorithm>

#include "base/path.h"

namespace corral::host {

std::vector<std::reference_wrapper<const ResolvedPath>> paths_of_rules(const policy::Policy& policy,
                                                                       const HostFacts& host,
                                                                       RuleTest chosen) {
  std::vector<std::reference_wrapper<const ResolvedPath>> paths;
  for (std::size_t index = 0; index < policy.fs.rules.size(); ++index) {
    if (!chosen(policy.fs.rules[index])) continue;
    paths.insert(paths.end(), host.rule_paths[index].begin(), host.rule_paths[index].end());
  }
  return paths;
}

bool is_named_by_rule(const policy::Policy& policy, const HostFacts& host, RuleTest chosen,
                      std::string_view path) {
  return std::ranges::any_of(paths_of_rules(policy, host, chosen),
                             [&](const ResolvedPath& where) { return where.path == path; });
}

bool is_within_rule(const policy::Policy& policy, const HostFacts& host, RuleTest chosen,
                    std::string_view path) {
  return std::ranges::any_of(paths_of_rules(policy, host, chosen), [&](const ResolvedPath& where) {
    return is_within(path, where.path);
  });
}

}  // namespace corral::host
