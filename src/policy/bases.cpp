#include "policy/bases.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/keys.h"

namespace corral::policy {
namespace {

constexpr int kRanksInLayer = 100;

struct ChainReader {
  const Folders& folders;
  const ReadBase& read;
  std::vector<std::string> trail;  // the files that lead to the one in hand
  std::vector<Layer> layers;

  void add(Layer layer, Sections sections) {
    for (const Base& base : layer.bases) {
      if ((base.sections & sections).any()) add_base(base.name, base.sections & sections);
    }
    layers.push_back(std::move(layer));
  }

  void add_base(const Setting<std::string>& name, Sections sections) {
    if (lowercase(name.value) == "none") {
      layers.push_back({.cleared = {sections, name.origin}});
      return;
    }
    const std::string path = base_path(name, trail.back(), folders);
    if (std::ranges::count(trail, path) > 0) {
      throw error_at(name.origin, short_name(path, folders) + " extends itself through this base",
                     {{"fix", "remove one base from the cycle"}});
    }
    if (trail.size() > kMaxBaseDepth) {
      throw error_at(name.origin, fmt::format("bases are more than {} deep", kMaxBaseDepth),
                     {{"fix", "merge some of the files"}});
    }
    Origin file = file_origin(name.origin.layer, path, folders);
    file.rank = name.origin.rank - 1;
    trail.push_back(path);
    add(read_layer(read(path, name.origin), file, folders, sections), sections);
    trail.pop_back();
  }
};

Base base_of(const YamlNode& node, Sections sections) {
  return {{std::string(trim(node.text())), node.origin}, sections};
}

}  // namespace

std::string base_path(const Setting<std::string>& base, const std::string& child,
                      const Folders& folders) {
  const std::string& name = base.value;
  if (name.starts_with('/') || name.starts_with('~') || name.starts_with('$')) {
    return expand_path(name, base.origin, folders);
  }
  const bool is_path = name.find('/') != std::string::npos || name.ends_with(".yaml") ||
                       name.ends_with(".yml") || name.ends_with(".json");
  return normalise(is_path ? join_path(parent_of(child), name)
                           : join_path(folders.config, "bases/" + name + ".yaml"));
}

Origin file_origin(Origin::Layer layer, std::string_view path, const Folders& folders) {
  return {layer, short_name(path, folders), 0, static_cast<int>(layer) * kRanksInLayer};
}

void read_base(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  if (entry.kind != YamlNode::Kind::Map) {
    layer.bases = {base_of(entry, kAllSections)};
    return;
  }
  const Names keys = {"fs", "network", "env", "name"};  // in the order of Section
  entry.check_keys(keys);
  Sections rest = kAllSections;
  for (const Section section : {kFsSection, kNetworkSection, kEnvSection}) {
    if (const YamlNode* name = entry.find(keys[section])) {
      layer.bases.push_back(base_of(*name, Sections().set(section)));
      rest.reset(section);
    }
  }
  if (const YamlNode* name = entry.find("name")) layer.bases.push_back(base_of(*name, rest));
}

std::vector<Layer> with_bases(Layer top, const std::string& path, const Folders& folders,
                              const ReadBase& read) {
  ChainReader chain{folders, read, {path}};
  chain.add(std::move(top), kAllSections);
  return std::move(chain.layers);
}

}  // namespace corral::policy
