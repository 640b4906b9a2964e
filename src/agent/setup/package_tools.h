#pragma once

// Where each package manager keeps the user's settings.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/setup/tool_formats.h"
#include "agent/setup/user_files.h"

namespace corral::agent {

struct PackageTool {
  std::string_view name;
  std::string_view preset;     // that has its public registry
  std::string_view markers;    // files at the top of a project that uses it, between spaces
  std::string_view variables;  // patterns for those that it reads, between spaces
};

struct SettingsFile {
  std::string path;   // on the host
  std::string place;  // of its copy, within the home; files with one place are joined
  ToolFormat format = ToolFormat::Npmrc;
};

std::span<const PackageTool> package_tools();

// From the weakest to the strongest. They need not exist.
std::vector<SettingsFile> settings_files_of(const PackageTool& tool, UserFiles& files);

// Whether the project's top or the current folder has one of the files, given between spaces.
bool project_has(const host::Locations& locations, std::string_view markers);

// The folders between the home and the project, outermost first and relative to the home.
std::vector<std::string> folders_above_project(const host::Locations& locations);

}  // namespace corral::agent
