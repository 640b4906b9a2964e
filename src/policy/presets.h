#pragma once

// Download-only network rules for package registries, from profiles/presets.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/embedded.h"
#include "policy/network.h"

namespace corral {

std::span<const EmbeddedFile> preset_profiles();

// Each rule gets `origin`. Throws for an unknown name.
std::vector<NetworkRule> preset_rules(std::string_view name, const Origin& origin);

// The presets that a project calls for, given the names of the files at its top.
std::vector<std::string> presets_for(const std::vector<std::string>& file_names);

}  // namespace corral
