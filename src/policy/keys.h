#pragma once

// The parts of the descriptors in key_table.cpp whose keys have a shape of their own.

#include <vector>

#include "policy/key.h"

namespace corral::policy {

KeyReader read_base;

KeyReader read_fs;
KeyReader read_mounts;
KeyReader read_deny;
KeyMerger merge_fs;
WideningFinder find_fs_widenings;

KeyReader read_network;
KeyReader read_network_deny;
KeyReader read_private_flag;
KeyMerger merge_network;
WideningFinder find_network_widenings;

KeyReader read_isolation;
KeyMerger merge_isolation;
WideningFinder find_isolation_widenings;

KeyReader read_env;
KeyMerger merge_env;
WideningFinder find_env_widenings;

KeyReader read_secrets;
KeyReader read_secret_flag;
KeyMerger merge_secrets;
WideningFinder find_secret_widenings;

KeyReader read_resources;
KeyReader read_limit;  // of the limit that the entry's key names
KeyMerger merge_resources;
WideningFinder find_resource_widenings;

KeyReader read_packages;
KeyMerger merge_packages;
WideningFinder find_package_widenings;

KeyReader read_agent_settings;
KeyMerger merge_agent_settings;
WideningFinder find_agent_settings_widenings;

// One item of `network`: a rule as text or as a map, or a preset's rules.
std::vector<NetworkRule> read_network_item(const YamlNode& item);

std::vector<std::string> read_secret_command(const YamlNode& command);

// A secret that comes from the variable of its own name.
Secret make_secret(const std::string& name, const YamlNode& hosts);

}  // namespace corral::policy
