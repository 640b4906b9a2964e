#pragma once

// Where the policy's file rules lead on this host.

#include <functional>
#include <string_view>
#include <vector>

#include "host/facts.h"
#include "policy/policy.h"

namespace corral {

using RuleTest = bool (*)(const FileRule&);

inline bool is_grant(const FileRule& rule) {
  return rule.access <= Access::ReadOnly;
}
inline bool is_exact_grant(const FileRule& rule) {
  return is_grant(rule) && rule.glob.empty();
}
inline bool is_write_grant(const FileRule& rule) {
  return rule.access == Access::ReadWrite;
}
inline bool is_exact_write_grant(const FileRule& rule) {
  return is_write_grant(rule) && rule.glob.empty();
}

// Of the rules that pass the test, in the policy's order. They refer into `host`.
std::vector<std::reference_wrapper<const ResolvedPath>> paths_of_rules(const Policy& policy,
                                                                       const HostFacts& host,
                                                                       RuleTest chosen);

// Whether one of those is the path itself, or for the second, is it or lies around it.
bool is_named_by_rule(const Policy& policy, const HostFacts& host, RuleTest chosen,
                      std::string_view path);
bool is_within_rule(const Policy& policy, const HostFacts& host, RuleTest chosen,
                    std::string_view path);

}  // namespace corral
