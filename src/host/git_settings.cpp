#include "host/git_settings.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "base/files.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/config.h"
#include "git/references.h"
#include "host/writable_history.h"
#include "policy/glob.h"

namespace corral {
namespace {

constexpr int kMaxGitIncludes = 32;

class GitSettingsReader {
 public:
  GitSettingsReader(const Places& places, const std::string& git_folder,
                    const std::vector<std::string>& writable)
      : places_(places), git_folder_(git_folder), writable_(writable) {}

  GitSettings read() {
    const std::string own_folder = join_path(parent_of(places_.config), "git");
    ignore_file_ = join_path(own_folder, "ignore");
    read_config("/etc/gitconfig", true);
    read_named_config("GIT_CONFIG_SYSTEM");
    read_config(join_path(own_folder, "config"), true);
    read_config(join_path(places_.home, ".gitconfig"), true);
    read_named_config("GIT_CONFIG_GLOBAL");
    const ResolvedPath ignore = resolve(ignore_file_);
    if (std::ranges::none_of(ignore.links, [&](const Link& link) { return exposed(link.path); })) {
      settings_.ignore = read_file(ignore.path, kMaxGitFileBytes).value_or("");
    }
    return std::move(settings_);
  }

 private:
  [[nodiscard]] bool exposed(std::string_view path) const { return was_writable(writable_, path); }

  [[nodiscard]] std::string locate(std::string_view path, std::string_view from_file) const {
    if (path.starts_with("~/")) return join_path(places_.home, path.substr(2));
    return path_from(parent_of(from_file), path);
  }

  [[nodiscard]] bool is_included(const GitSetting& setting, std::string_view from_file) const {
    if (setting.key != "path") return false;
    if (setting.section == "include") return true;
    const std::string_view condition = setting.subsection;
    const bool any_case = condition.starts_with("gitdir/i:");
    if (setting.section != "includeif" || !(any_case || condition.starts_with("gitdir:"))) {
      return false;
    }
    std::string pattern(condition.substr(condition.find(':') + 1));
    if (pattern.ends_with('/')) pattern += "**";
    if (pattern.starts_with("./")) pattern = locate(pattern.substr(2), from_file);
    pattern = pattern.find_first_of("~/") == 0 ? locate(pattern, from_file) : "**/" + pattern;
    return any_case ? matches_path(lowercase(pattern), lowercase(git_folder_))
                    : matches_path(pattern, git_folder_);
  }

  // The usual files count as well, since the user's next git may run without the variable.
  void read_named_config(const char* variable) {
    const char* path = std::getenv(variable);
    if (path == nullptr || path[0] != '/' || is_within(path, "/dev")) return;
    settings_.includes.emplace_back(path);
    read_config(path, true);
  }

  // A file that a sandbox could have written must not name another whose text is carried in.
  void read_config(const std::string& path, bool trusted) {
    if (++files_read_ > kMaxGitIncludes) return;
    const std::optional<std::string> text = read_file(path, kMaxGitFileBytes);
    if (!text) return;
    trusted = trusted && !exposed(resolve(path).path);
    const std::vector<std::string_view> harmless = built_in_list("git-settings");
    const std::vector<GitSetting> settings = parse_git_config(*text);
    GitReferences references = find_git_references(settings, path, places_.home);
    std::ranges::move(references.includes, std::back_inserter(settings_.includes));
    std::ranges::move(references.hook_folders, std::back_inserter(settings_.hook_folders));
    for (const GitSetting& setting : settings) {
      const std::string name = setting.section + "." + setting.key;
      if (is_included(setting, path)) {
        read_config(locate(setting.value, path), trusted);
      } else if (name == "core.excludesfile" && trusted) {
        ignore_file_ = locate(setting.value, path);
      } else if (std::ranges::any_of(harmless, [&](auto key) { return matches_name(key, name); })) {
        settings_.config += format_git_setting(setting);
      }
    }
  }

  const Places& places_;
  const std::string& git_folder_;
  const std::vector<std::string>& writable_;
  GitSettings settings_;
  std::string ignore_file_;
  int files_read_ = 0;
};

}  // namespace

GitSettings read_git_settings(const Places& places, const std::string& git_folder,
                              const std::vector<std::string>& writable) {
  return GitSettingsReader(places, git_folder, writable).read();
}

}  // namespace corral
