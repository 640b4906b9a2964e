#include "run/prepare/foreign_policy.h"

#include <algorithm>

#include "agent/project_settings.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/layer.h"
#include "policy/suggest.h"

namespace corral::run {

bool is_another_tools_file(const std::string& path) {
  if (!lowercase(name_of(path)).starts_with("egg.")) return false;
  const std::optional<std::string> text = read_no_links(AT_FDCWD, path, policy::kMaxPolicyBytes);
  if (!text) return false;
  protocol::ValueTree document;
  try {
    document = agent::kParseSettings(agent::SettingsFormat::Yaml, *text, {});
  } catch (const Error&) {
    return false;  // a policy with a mistake in it, for all that is known
  }
  const policy::Names keys = policy::policy_keys();
  return !document["name"].is_null() &&
         std::ranges::none_of(document.children, [&](const protocol::ValueTree& member) {
           return policy::nearest_name(member.key, keys).has_value();
         });
}

}  // namespace corral::run
