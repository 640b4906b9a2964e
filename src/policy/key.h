#pragma once

// The descriptor of a policy's key. Reading, merging, trust, the flags, the help, the schema and
// `corral explain` all follow from it.

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/flags.h"
#include "policy/layer.h"

namespace corral::policy {

// Adds an entry's value to a layer.
using KeyReader = void(const YamlNode& entry, const Folders& folders, Layer& layer);

// Puts a later layer's value on top of that of all the layers below it.
using KeyMerger = void(Layer& all, const Layer& later);

// A project's layer, and the merged layers below it with the default limits filled in.
struct OverlayComparison {
  const Layer& layer;
  const Layer& below;
  const Folders& folders;
  std::vector<Setting<std::string>> widenings;  // in words, as in "turns sudo on"

  void add(std::string words, const Origin& origin) {
    widenings.push_back({std::move(words), origin});
  }
};

// Adds each part of the key's value that is not sure to narrow what lies below.
using WideningFinder = void(OverlayComparison& comparison);

struct KeyValue {
  KeyReader* read;
  KeyMerger* merge;
};

struct KeyFlag {
  FlagSpec spec;
  KeyReader* read = nullptr;  // with none, its value is read as the key's, and a switch as true
};

enum class KeyRows {
  Plain,    // `explain` shows its value and its summary
  Planned,  // the plan has rows for it, which name the mechanism
};

struct PolicyKey {
  std::string_view name;  // empty for a setting that only a flag can make
  std::string_view summary;
  KeyValue value;
  std::string_view schema;  // members of a JSON Schema, which may refer to schema_definitions()
  std::array<KeyFlag, 3> flags{};
  WideningFinder* widens = nullptr;  // with none, a project needs `corral trust` to use it at all
  KeyRows rows = KeyRows::Plain;
  Section section = kOtherSection;
};

// In the order of the help.
std::span<const PolicyKey> key_table();

const PolicyKey* find_key(std::string_view name);

// A JSON object.
std::string_view schema_definitions();

}  // namespace corral::policy
