#pragma once

// The parts of the descriptors in key_table.cpp whose keys hold one value, or a list of plain ones.

#include "policy/key.h"

namespace corral::policy {

KeyReader read_agent;
KeyReader read_workspace;
KeyReader read_review_flag;
KeyReader read_scan;
KeyReader read_runtime;
KeyReader read_shell;
KeyReader read_publish;
KeyReader read_offline;

WideningFinder find_base_widenings;
WideningFinder find_agent_widenings;
WideningFinder find_prompt_widenings;
WideningFinder find_socket_widenings;
WideningFinder find_device_widenings;
WideningFinder find_publish_widenings;
WideningFinder find_local_port_widenings;
WideningFinder find_service_widenings;
WideningFinder find_workspace_widenings;
WideningFinder find_scan_widenings;
WideningFinder find_sudo_widenings;
WideningFinder find_runtime_widenings;
WideningFinder find_trace_widenings;
WideningFinder find_audit_widenings;

template <auto Member>
void read_paths(const YamlNode& entry, const Folders& folders, Layer& layer) {
  for (const YamlNode& item : entry.items()) {
    (layer.*Member).push_back({expand_path(item.text(), item.origin, folders), item.origin});
  }
}

template <Access Kind>
void read_path_flag(const YamlNode& flag, const Folders& folders, Layer& layer) {
  for (FileRule& rule : parse_file_rules(Kind, flag.value, flag.origin, folders)) {
    layer.fs.rules.push_back(std::move(rule));
  }
}

}  // namespace corral::policy
