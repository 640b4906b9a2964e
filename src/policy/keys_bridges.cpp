#include "policy/keys_bridges.h"

#include "base/letters.h"
#include "base/text.h"

namespace corral::policy {

void read_mcp(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  constexpr std::size_t kLongestName = 64;
  for (const YamlNode& item : entry.items()) {
    const std::string_view text = trim(item.text());
    const std::string_view name = text.substr(0, text.find('@'));
    if (!is_word_with(name, "_-") || name.starts_with('-') || name.size() > kLongestName) {
      throw error_at(item.origin, in_quotes(name) + " is not the name of an MCP server",
                     {{"for example", "wiki, or wiki@wiki.example.com"}});
    }
    if (name != text && !text.substr(name.size()).starts_with("@preset:")) {
      parse_network_rule(text.substr(name.size() + 1), item.origin);
    }
    layer.mcp.push_back({std::string(text), item.origin});
  }
}

void find_desktop_widenings(OverlayComparison& comparison) {
  const Setting<bool>& desktop = comparison.layer.desktop;
  if (desktop.is_set() && desktop.value && !comparison.below.desktop.value) {
    comparison.add("turns the clipboard and links on", desktop.origin);
  }
}

}  // namespace corral::policy
