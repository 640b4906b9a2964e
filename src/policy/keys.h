#pragma once

// The readers of the keys that have a shape of their own. Each adds an entry's value to a layer.

#include <vector>

#include "policy/layer.h"

namespace corral {

using KeyReader = void(const YamlNode& entry, const Folders& folders, Layer& layer);

KeyReader read_base;

KeyReader read_fs;
KeyReader read_mounts;
KeyReader read_deny;

KeyReader read_network;
KeyReader read_network_deny;

KeyReader read_env;
KeyReader read_secrets;
KeyReader read_packages;

KeyReader read_skip_permissions;
KeyReader read_agent_settings;
KeyReader read_audit;

// One item of `network`: a rule as text or as a map, or a preset's rules.
std::vector<NetworkRule> read_network_item(const YamlNode& item);

std::vector<std::string> read_secret_command(const YamlNode& command);

// A secret that comes from the variable of its own name.
Secret make_secret(const std::string& name, const YamlNode& hosts);

}  // namespace corral
