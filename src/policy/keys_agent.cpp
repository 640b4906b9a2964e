#include "base/text.h"
#include "policy/keys.h"

namespace corral::policy {

void read_agent_settings(const YamlNode& entry, const Folders& folders, Layer& layer) {
  const auto add = [&](const std::string& agent, const YamlNode& file) {
    layer.agent_settings[agent] = {expand_path(file.text(), file.origin, folders), file.origin};
  };
  if (entry.kind == YamlNode::Kind::Text) return add("", entry);
  for (const YamlNode& file : entry.entries()) add(lowercase(file.key), file);
}

void merge_agent_settings(Layer& all, const Layer& later) {
  if (later.agent_settings.contains("")) all.agent_settings.clear();
  for (const auto& [agent, file] : later.agent_settings) all.agent_settings[agent] = file;
}

void find_agent_settings_widenings(OverlayComparison& comparison) {
  for (const auto& [agent, file] : comparison.layer.agent_settings) {
    comparison.add("gives the agent the settings in " + file.value, file.origin);
  }
}

}  // namespace corral::policy
