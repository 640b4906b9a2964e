#include "policy/flags.h"

#include "policy/key.h"

namespace corral::policy {

std::vector<FlagSpec> policy_flags() {
  std::vector<FlagSpec> specs;
  for (const PolicyKey& key : key_table()) {
    for (const KeyFlag& flag : key.flags) {
      if (!flag.spec.name.empty()) specs.push_back(flag.spec);
    }
  }
  return specs;
}

Layer read_flags(const std::vector<Flag>& flags, const Folders& folders) {
  Layer layer;
  for (const Flag& flag : flags) {
    for (const PolicyKey& key : key_table()) {
      for (const KeyFlag& known : key.flags) {
        if (known.spec.name.empty() || known.spec.name != flag.name) continue;
        const Origin origin = file_origin(Origin::Layer::Flag, flag.name, folders);
        const std::string value = known.spec.value.empty() ? "true" : flag.value;
        const YamlNode entry{YamlNode::Kind::Text, std::string(key.name), value, {}, origin};
        (known.read != nullptr ? known.read : key.value.read)(entry, folders, layer);
        if (!key.name.empty()) layer.written[entry.key] = {value, origin};
      }
    }
  }
  return layer;
}

}  // namespace corral::policy
