#pragma once

// Download-only network rules for package registries, from profiles/presets.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/embedded.h"
#include "policy/network.h"

namespace corral::policy {

std::span<const EmbeddedFile> preset_profiles();

// Each rule gets `origin`. Throws for an unknown name.
std::vector<NetworkRule> preset_rules(std::string_view name, const Origin& origin);

// The preset by which anything can be downloaded from the host, unless `rules` have it already.
std::optional<std::string> preset_for_host(std::string_view host, const NetworkPolicy& rules);

// The presets that a project calls for, given the names of the files at its top.
std::vector<std::string> presets_for(const std::vector<std::string>& file_names);

}  // namespace corral::policy
