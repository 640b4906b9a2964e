#pragma once

#include <span>
#include <string_view>

#include "policy/srt/settings.h"

namespace corral::policy {

// The items of an optional list, or none.
std::span<const YamlNode> srt_list(const YamlNode* map, std::string_view key);
bool srt_switch(const YamlNode* map, std::string_view key);

void read_srt_files(const YamlNode& document, const Folders& folders, const FindNamed& find,
                    Layer& layer);
void read_srt_network(const YamlNode& network, Layer& layer);
void read_srt_variables(const YamlNode& document, Layer& layer);  // after the network

}  // namespace corral::policy
