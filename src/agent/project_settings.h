#pragma once

// The agents' settings files within a project, such as .mcp.json, as their profiles name them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/settings_tree.h"
#include "base/confined.h"
#include "host/locations.h"

namespace corral::agent {

bool is_project_settings(std::string_view path);

struct MaskedSettingsFile {
  std::string text;                 // the same bytes if it holds no credential
  std::vector<std::string> values;  // those that held one

  auto fields() { return std::tie(text, values); }
};

// By the schema of the agent that reads it. Nothing if it cannot be parsed.
std::optional<MaskedSettingsFile> mask_project_settings(std::string_view path,
                                                        std::string_view text);
inline constexpr Confined kMaskSettings{"mask-settings", WorkerKind::Project,
                                        mask_project_settings};

inline constexpr Confined kParseSettings{"settings", WorkerKind::Project, parse_settings};

// In a worker if the path is within the project. No worker is shown the user's own files.
protocol::ValueTree parse_settings_at(const std::string& path, const host::Locations& locations,
                                      std::string_view bytes, const policy::Origin& file);

}  // namespace corral::agent
