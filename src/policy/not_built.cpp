#include "policy/not_built.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace corral {
namespace {

struct Unbuilt {
  std::string_view key;
  std::string_view value;  // empty: any that asks for something
  std::string_view words;  // its flags and commands
  std::string_view meanwhile;
};

constexpr auto kUnbuilt = std::to_array<Unbuilt>({
    {"runtime", "gvisor", "", "use the native runtime"},
});

bool asks_for_nothing(const YamlNode& entry) {
  if (entry.kind == YamlNode::Kind::List || entry.kind == YamlNode::Kind::Map)
    return entry.children.empty();
  return entry.is("false") || entry.is("no") || entry.is("off");
}

std::vector<Fix> ways_round(const Unbuilt& feature) {
  return {{"for now", std::string(feature.meanwhile)}};
}

}  // namespace

void refuse_unbuilt_setting(const YamlNode& entry) {
  for (const Unbuilt& feature : kUnbuilt) {
    if (feature.key.empty() || feature.key != entry.key) continue;
    if (feature.value.empty() ? asks_for_nothing(entry) : !entry.is(feature.value)) continue;
    std::vector<Fix> fixes = ways_round(feature);
    fixes.insert(fixes.begin(), {"fix", "remove it"});
    throw error_at(entry.origin,
                   fmt::format("\"{}{}{}\" is not built yet", feature.key,
                               feature.value.empty() ? "" : ": ", feature.value),
                   fixes);
  }
}

void refuse_unbuilt_word(std::string_view word) {
  for (const Unbuilt& feature : kUnbuilt) {
    if (std::ranges::count(split(feature.words, ' '), word) == 0) continue;
    throw Error(in_quotes(word) + " is not built yet", ways_round(feature));
  }
}

Names unbuilt_keys() {
  Names keys;
  for (const Unbuilt& feature : kUnbuilt) {
    if (!feature.key.empty() && feature.value.empty()) keys.push_back(feature.key);
  }
  return keys;
}

}  // namespace corral
