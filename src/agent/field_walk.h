#pragma once

// The values of an agent's settings, each with what its profile says of that place.

#include <functional>
#include <span>
#include <string_view>

#include "policy/agent_profile.h"
#include "protocol/value_tree.h"

namespace corral::agent {

struct SettingsField {
  policy::FieldKind kind = policy::FieldKind::Unknown;
  std::string_view name;     // its key, or that of the list that it is in
  std::string_view server;   // the MCP server that it belongs to, if any
  bool is_disabled = false;  // that server is
};

// Visits each single value, each list that is a command's words, and each server before its
// members.
void for_each_field(protocol::ValueTree& settings, std::span<const policy::FieldRule> rules,
                    const std::function<void(const SettingsField&, protocol::ValueTree&)>& visit);

}  // namespace corral::agent
