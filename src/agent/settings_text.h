#pragma once

// The changes that a profile makes to the copy of a settings file.

#include <string>
#include <string_view>
#include <vector>

#include "agent/settings_tree.h"
#include "host/locations.h"

namespace corral::agent {

struct SettingsEdits {
  std::vector<std::string> pick;  // if there are any, only these fields stay
  std::vector<std::string> drop;
  std::vector<std::string> overlays;  // in the file's own format
  std::vector<std::string> projects;  // for {project}: the project, and its main work tree
};

void edit_settings(SettingsFormat format, protocol::ValueTree& settings,
                   const SettingsEdits& edits);

// A dotted field, or outside JSON a name at any depth. Empty if there is none.
std::string stored_value(SettingsFormat format, const protocol::ValueTree& settings,
                         std::string_view field);

// The same in a file's text. Empty too if that cannot be parsed.
std::string stored_value(std::string_view name, std::string_view text, std::string_view field);

// Null if the file is missing, large or cannot be parsed. It follows links, so nothing that it
// returns may enter a sandbox.
protocol::ValueTree peek_at_settings(const std::string& path, const host::Locations& locations);

}  // namespace corral::agent
