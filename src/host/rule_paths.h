#pragma once

// Where the policy's file rules lead on this host.

#include <functional>
#include <string_view>
#include <vector>

#include "host/facts.h"
#include "policy/policy.h"

namespace corral::host {

using RuleTest = bool (*)(const policy::FileRule&);

inline bool is_grant(const policy::FileRule& rule) {
  return rule.access <= policy::Access::ReadOnly;
}
inline bool is_exact_grant(const policy::FileRule& rule) {
  return is_grant(rule) && rule.glob.empty();
}
inline bool is_write_grant(const policy::FileRule& rule) {
  return rule.access == policy::Access::ReadWrite;
}
inline bool is_exact_write_grant(const policy::FileRule& rule) {
  return is_write_grant(rule) && rule.glob.empty();
}

// Of the rules that pass the test, in the policy's order. They refer into `host`.
std::vector<std::reference_wrapper<const ResolvedPath>> paths_of_rules(const policy::Policy& policy,
                                                                       const HostFacts& host,
                                                                       RuleTest chosen);

// Whether one of those is the path itself, or for the second, is it or lies around it.
bool is_named_by_rule(const policy::Policy& policy, const HostFacts& host, RuleTest chosen,
                      std::string_view path);
bool is_within_rule(const policy::Policy& policy, const HostFacts& host, RuleTest chosen,
                    std::string_view path);

}  // namespace corral::host
