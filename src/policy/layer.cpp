#include "policy/layer.h"

#include <algorithm>

#include "policy/confined_document.h"
#include "policy/key.h"

namespace corral::policy {

const PolicyKey* find_key(std::string_view name) {
  const std::span<const PolicyKey> keys = key_table();
  const auto found = std::ranges::find(keys, name, &PolicyKey::name);
  return name.empty() || found == keys.end() ? nullptr : &*found;
}

Names policy_keys() {
  Names names;
  for (const PolicyKey& key : key_table()) {
    if (!key.name.empty()) names.push_back(key.name);
  }
  return names;
}

void read_key(const YamlNode& entry, const Folders& folders, Layer& layer) {
  const PolicyKey* key = find_key(entry.key);
  if (key == nullptr) return;
  key->value.read(entry, folders, layer);
  layer.written[entry.key] = {entry.value, entry.origin};
}

Layer read_layer(std::string_view text, const Origin& file, const Folders& folders,
                 Sections sections) {
  const YamlNode document =
      file.layer == Origin::Layer::User ? parse_document(text, file) : kParseDocument(text, file);
  document.check_keys(policy_keys());
  Layer layer;
  Layer unused;
  for (const YamlNode& entry : document.entries()) {
    const PolicyKey* key = find_key(entry.key);
    const bool is_wanted = key == nullptr || key->name == "base" || sections[key->section];
    read_key(entry, folders, is_wanted ? layer : unused);
  }
  return layer;
}

}  // namespace corral::policy
