#pragma once

// Placeholders for the credentials in an agent's settings. A reference to a variable stays.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/agent_profile.h"
#include "protocol/value_tree.h"

namespace corral::agent {

struct MaskedSetting {
  std::string name;      // of its placeholder
  std::string server;    // the MCP server that it belongs to, if any
  bool is_used = false;  // by a program that the agent starts, or a server that it calls
};

// A value is judged by its place, then by its name, and last by its looks.
std::vector<MaskedSetting> mask_settings(protocol::ValueTree& settings,
                                         std::span<const policy::FieldRule> rules);

struct MaskedText {
  std::string text;
  std::size_t count = 0;
};

// For text whose meaning is not known.
MaskedText mask_credentials(std::string_view text);

}  // namespace corral::agent
