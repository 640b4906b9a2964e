#include "run/prepare/foreign_policy.h"

#include <algorithm>

#include "agent/settings_tree.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/layer.h"
#include "policy/suggest.h"

namespace corral {

bool is_another_tools_file(const std::string& path) {
  if (!lowercase(name_of(path)).starts_with("egg.")) return false;
  const std::optional<std::string> text = read_no_links(AT_FDCWD, path, kMaxPolicyBytes);
  if (!text) return false;
  ValueTree document;
  try {
    document = parse_settings(SettingsFormat::Yaml, *text, {});
  } catch (const Error&) {
    return false;  // a policy with a mistake in it, for all that is known
  }
  const Names keys = policy_keys();
  return !document["name"].is_null() &&
         std::ranges::none_of(document.children, [&](const ValueTree& member) {
           return nearest_name(member.key, keys).has_value();
         });
}

}  // namespace corral
