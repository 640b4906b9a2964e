#pragma once

// The settings file of Anthropic's sandbox-runtime (srt) as a layer, with the meaning that srt
// gives it. docs/policy.md lists the keys.

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "policy/layer.h"

namespace corral::policy {

bool is_srt_settings(const YamlNode& document);

// Gives the files and folders with one of `names` (relative paths, matched in any letter case)
// that lie at most `depth` names below the current folder.
using FindNamed = std::function<std::vector<std::string>(const Names& names, std::size_t depth)>;

// Throws for a key that corral cannot honour. One that has nothing to act on gets a remark.
Layer read_srt_settings(const YamlNode& document, const Folders& folders, const FindNamed& find);

}  // namespace corral::policy
