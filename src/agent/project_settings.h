#pragma once

// The agents' settings files within a project, such as .mcp.json, as their profiles name them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace corral::agent {

bool is_project_settings(std::string_view path);

struct MaskedSettingsFile {
  std::string text;                 // the same bytes if it holds no credential
  std::vector<std::string> values;  // those that held one
};

// By the schema of the agent that reads it. Nothing if it cannot be parsed.
std::optional<MaskedSettingsFile> mask_project_settings(std::string_view path,
                                                        std::string_view text);

}  // namespace corral::agent
