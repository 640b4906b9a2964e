#pragma once

// An agent's settings file as text. Its name tells JSON from a format with a setting on each line.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace corral {

struct SettingsEdits {
  std::vector<std::string> pick;  // if there are any, only these fields stay
  std::vector<std::string> drop;
  std::vector<std::string> overlays;  // in the file's own format
  std::string project;                // for {project} in a field
};

// Nothing if it has to be JSON and is not.
std::optional<std::string> edit_settings(std::string_view name, std::string_view text,
                                         const SettingsEdits& edits);

// A dotted field of JSON, or the value in a line `FIELD=value` or `field: value`. Empty if none.
std::string stored_value(std::string_view text, std::string_view field);

}  // namespace corral
