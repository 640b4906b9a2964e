#pragma once

// The formats in which package managers keep their settings, as one flat list of values.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/origin.h"

namespace corral::agent {

enum class ToolFormat {
  Npmrc,
  Yarnrc,      // Yarn 1's
  Ini,         // pip's
  Properties,  // Java's, and Go's KEY=VALUE
  Script,      // Gradle's: each string, named by the word before it
  Toml,
  Yaml,
  Xml,
};

struct ToolSetting {
  std::vector<std::string> section;  // the tables around it; "#3" is the place of one in a list
  std::string name;
  std::string value;
  bool is_dropped = false;
};

// May change values and drop settings.
using SettingsEditor = std::function<void(std::vector<ToolSetting>&)>;

// The file as edited, and without its comments, where old tokens are often kept. Throws an Error
// that names the line if it cannot be parsed. The error quotes nothing of the file.
std::string edit_tool_settings(ToolFormat format, std::string_view text, const policy::Origin& file,
                               const SettingsEditor& edit);

// It is in a file of its own, as its library is slow to compile.
std::string edit_xml_settings(std::string_view text, const policy::Origin& file,
                              const SettingsEditor& edit);

// Maven's settings, with `cache` as the repository that is asked first, and `own` as the local one.
std::string with_maven_cache(std::string_view settings, const std::string& cache,
                             const std::string& own);

}  // namespace corral::agent
