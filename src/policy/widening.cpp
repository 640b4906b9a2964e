#include "policy/widening.h"

#include <algorithm>

namespace corral::policy {

std::vector<Setting<std::string>> find_widenings(const Layer& layer, const Layer& below,
                                                 const Folders& folders,
                                                 std::span<const PolicyKey> keys) {
  OverlayComparison comparison{layer, below, folders};
  for (const PolicyKey& key : keys) {
    if (key.widens != nullptr) {
      key.widens(comparison);
    } else if (const auto given = layer.written.find(key.name); given != layer.written.end()) {
      const Setting<std::string>& text = given->second;
      comparison.add("sets " + given->first + (text.value.empty() ? "" : " to " + text.value),
                     text.origin);
    }
  }
  std::ranges::stable_sort(comparison.widenings, {}, [](const auto& it) { return it.origin.line; });
  return std::move(comparison.widenings);
}

}  // namespace corral::policy
