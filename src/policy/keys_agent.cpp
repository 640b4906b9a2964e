#include "base/text.h"
#include "policy/keys.h"

namespace corral {

void read_skip_permissions(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  layer.skip_permissions = {entry.truth(), entry.origin};
}

void read_agent_settings(const YamlNode& entry, const Folders& folders, Layer& layer) {
  const auto add = [&](const std::string& agent, const YamlNode& file) {
    layer.agent_settings[agent] = {expand_path(file.text(), file.origin, folders), file.origin};
  };
  if (entry.kind == YamlNode::Kind::Text) return add("", entry);
  for (const YamlNode& file : entry.entries()) add(lowercase(file.key), file);
}

void read_audit(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  layer.audit = {entry.truth(), entry.origin};
}

}  // namespace corral
