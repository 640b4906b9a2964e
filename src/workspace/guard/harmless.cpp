#include "workspace/guard/harmless.h"

#include <algorithm>
#include <optional>

#include "agent/settings_tree.h"
#include "base/error.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/test_switches.h"
#include "base/text.h"
#include "git/layout.h"
#include "git/vetting.h"
#include "host/private_paths.h"
#include "policy/glob.h"
#include "workspace/parsers.h"

namespace corral::workspace {
namespace {

bool is_editor_setting(std::string_view name) {
  static const std::vector<std::string_view> kListed = built_in_list("editor-settings");
  return std::ranges::any_of(
      kListed, [&](std::string_view pattern) { return policy::matches_name(pattern, name); });
}

// VS Code groups a language's settings under "[name]".
void keep_what_matters(protocol::ValueTree& settings, bool is_top) {
  for (protocol::ValueTree& member : settings.children) {
    if (is_top && member.key.starts_with('[')) keep_what_matters(member, false);
  }
  std::erase_if(settings.children, [&](const protocol::ValueTree& member) {
    const bool is_empty_group = member.key.starts_with('[') &&
                                member.kind == protocol::ValueTree::Kind::Object &&
                                member.children.empty();
    return is_empty_group || is_editor_setting(member.key);
  });
  std::ranges::stable_sort(settings.children, {}, &protocol::ValueTree::key);
}

// An editor may end a comment where the parser here does not, or read another encoding.
bool is_plain_text(std::string_view text) {
  for (const std::string_view line_end : {"\u2028", "\u2029", "\u0085"}) {
    if (text.find(line_end) != std::string_view::npos) return false;
  }
  return text.find('\0') == std::string_view::npos;
}

}  // namespace

std::optional<std::string> settings_that_matter(std::string_view text) {
  try {
    if (!is_plain_text(text)) return std::nullopt;
    protocol::ValueTree settings =
        agent::parse_settings(agent::SettingsFormat::Json, trim(text).empty() ? "{}" : text, {});
    if (settings.kind != protocol::ValueTree::Kind::Object) return std::nullopt;
    keep_what_matters(settings, true);
    return agent::write_settings(agent::SettingsFormat::Json, settings);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool may_reach_host(const git::GitSetting& setting) {
  return is_dropped("git-vetting") ||
         (git::is_harmless(setting) && !host::names_project_state(setting.value));
}

bool adds_no_power(std::string_view path, const FileBody& before, const FileBody& after) {
  if ((before.mode & S_IFMT) != (after.mode & S_IFMT)) return false;
  if (before.bytes == after.bytes) {
    return (after.mode & ~before.mode & S_IXUSR) == 0 || !git::is_hook_name(name_of(path));
  }
  if (!S_ISREG(after.mode) ||
      !(path.ends_with("/.vscode/settings.json") || path.ends_with("/.zed/settings.json"))) {
    return false;
  }
  const std::optional<std::string> now = kSettingsThatMatter(after.bytes);
  return now && now == kSettingsThatMatter(before.bytes);
}

}  // namespace corral::workspace
