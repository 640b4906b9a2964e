#include "agent/setup/git_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "agent/masking.h"
#include "agent/setup/credentials.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/config.h"
#include "git/parsers.h"
#include "git/references.h"
#include "host/rule_paths.h"

namespace corral::agent {
namespace {

constexpr std::string_view kIncludeCopies = ".corral-gitconfig";  // in the private home
constexpr int kDeepestInclude = 10;                               // git's own limit
constexpr int kMostVariableSettings = 256;

// Patterns for "section.key", whatever the subsection.
constexpr std::string_view kSigning =
    "commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign";
constexpr std::string_view kLogins =
    "credential.* http.cookiefile http.sslkey http.sslcert http.sslcertpasswordprotected";
// The gateway is the proxy, and the others list the user's other repositories or serve the host.
constexpr std::string_view kHostOnly =
    "core.askpass http.proxy* https.proxy remote.proxy core.gitproxy maintenance.repo scalar.repo "
    "trace2.*";
constexpr std::string_view kNamedFiles =
    "core.excludesfile core.attributesfile commit.template mailmap.file blame.ignorerevsfile "
    "diff.orderfile gpg.allowedsignersfile gpg.revocationfile http.sslcainfo http.sslcapath "
    "format.signaturefile fsck.skiplist init.templatedir";
constexpr std::string_view kCommands =
    "alias.* filter.* diff.command diff.textconv diff.external merge.driver core.pager pager.* "
    "core.editor sequence.editor core.fsmonitor interactive.difffilter difftool.* mergetool.* "
    "trailer.cmd trailer.command hook.command lfs.path";
// All that is taken from a file that a sandbox could have chosen, which may be any file of keys.
constexpr std::string_view kCommonSections =
    "user author committer init core color advice branch commit diff fetch log merge pull push "
    "rebase rerere safe tag alias";

bool is_git_false(const std::string& value) {
  return value.empty() || matches_any_name("false no off 0", lowercase(value));
}

// Whether whole commit ids are all that looks like a credential in it.
bool names_commit(std::string_view command) {
  std::string rest(command);
  std::ranges::replace_if(
      rest, [](char letter) { return letter == '.' || letter == '^'; }, ' ');
  std::vector<std::string_view> words = split(rest, ' ');
  const auto is_id = [](std::string_view word) {
    return word.size() == 40 && word.find_first_not_of("0123456789abcdef") == word.npos;
  };
  return std::erase_if(words, is_id) > 0 &&
         mask_credentials(join({words.begin(), words.end()}, " ")).count == 0;
}

std::string escape_wildcards(std::string_view path) {
  std::string escaped;
  for (const char letter : path) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

git::ConfigReading read_settings_of(const SetupFile& file) {
  return file.was_writable ? git::kReadConfig(file.text) : git::read_config(file.text);
}

// The first line that git would refuse, or might read in another way.
int first_unsound_line(const SetupFile& file) {
  const std::string_view text = file.text;
  std::string lines;
  int number = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    at += line.size() + 1;
    if (++number > 1 && lines.empty()) lines = "[section]\n";
    lines.append(line).append("\n");
    if (trim(line).ends_with('\\')) continue;
    if (!read_settings_of({.text = std::exchange(lines, {}), .was_writable = file.was_writable})
             .is_sound)
      return number;
  }
  return number;
}

class GitConfigCopier {
 public:
  GitConfigCopier(const policy::Policy& policy, host::HostFacts& host, UserFiles& files,
                  SetupGrants& grants)
      : policy_(policy), host_(host), files_(files), grants_(grants) {}

  void run() {
    std::string text = copy_system_config();
    if (const std::string named = files_.variable("GIT_CONFIG_GLOBAL"); named.empty()) {
      text += copy_file(files_.in_config("git/config"), {});
      text += copy_file(join_path(host_.locations.home, ".gitconfig"), {});
    } else {
      text += copy_file(path_from(host_.locations.current, named), {});
    }
    host_.git.config = std::move(text);
    for (const std::string name : {"git/ignore", "git/attributes"}) {
      host::SettingsCopy& copy = host_.setup.home_files[".config/" + name];
      if (auto file = files_.read(files_.in_config(name))) copy = {file->text, file->path};
    }
    copy_variables();
    // husky's hooks read these first.
    if (files_.exists(join_path(host_.locations.project, ".husky"))) {
      grants_.show_programs("~/.config/husky/init.sh ~/.huskyrc", "git's hooks", true);
    }
  }

 private:
  // Where a setting comes from.
  struct Source {
    std::string path;
    std::string condition;         // of the innermost conditional include
    bool may_grant = true;         // no sandbox could have written it
    bool may_be_any_file = false;  // a sandbox could have named it
    int depth = 0;
  };

  // /etc/gitconfig is there inside, but what it names may not be. --repo has a system file of its
  // own, which must stay in force.
  std::string copy_system_config() {
    const std::string named = files_.variable("GIT_CONFIG_SYSTEM");
    const bool is_off = !is_git_false(files_.variable("GIT_CONFIG_NOSYSTEM"));
    if (!is_off && named.empty()) {
      const std::optional<SetupFile> file = files_.read("/etc/gitconfig");
      for (const git::GitSetting& setting : read_settings_of(file.value_or(SetupFile())).settings) {
        show_named(setting, !file->was_writable);
      }
      return {};
    }
    if (!policy_.repository) host_.setup.variables["GIT_CONFIG_NOSYSTEM"] = "1";
    return is_off ? "" : copy_file(path_from(host_.locations.current, named), {});
  }

  std::string copy_file(const std::string& path, Source source) {
    if (++files_read_ > git::kMaxIncludedConfigs || source.depth > kDeepestInclude) {
      files_.leave_behind(fmt::format("git's includes beyond {} files or {} levels",
                                      git::kMaxIncludedConfigs, kDeepestInclude));
      return {};
    }
    const std::optional<SetupFile> file = files_.read(path);
    if (!file) return {};
    source.path = path;
    source.may_grant = source.may_grant && !file->was_writable;
    git::ConfigReading reading = read_settings_of(*file);
    if (!reading.is_sound) {
      host_.notices.push_back(
          fmt::format("{}:{}: this is not git's syntax, so the line is left out",
                      files_.shown(path), first_unsound_line(*file)));
    }
    std::string text;
    for (git::GitSetting& setting : reading.settings) {
      const git::GitReferences named =
          git::find_git_references({setting}, path, host_.locations.home);
      if (!named.includes.empty()) {
        text += copy_include(setting, named.includes.front(), source);
      } else if (!setting.section.empty() && keep(setting, source)) {
        text += git::format_git_setting(setting);
      }
    }
    return text;
  }

  std::string copy_include(const git::GitSetting& include, const std::string& path, Source source) {
    ++source.depth;
    source.may_be_any_file = !source.may_grant;
    if (include.section == "include") return copy_file(path, source);
    const std::optional<std::string> condition = portable_condition(include.subsection, source);
    if (!condition) return {};
    source.condition = include.subsection;
    const std::string text = copy_file(path, source);
    if (text.empty()) return {};
    const std::string place = fmt::format("{}/{}", kIncludeCopies, ++copies_);
    host_.setup.home_files[place] = {text, path};
    return git::format_git_setting({"includeif", *condition, "path", "~/" + place});
  }

  // A `gitdir` pattern may start at the home or at its own file, and the copy has neither. Nothing
  // if it is about folders that the sandbox does not see: their settings are none of its business.
  [[nodiscard]] std::optional<std::string> portable_condition(const std::string& condition,
                                                              const Source& source) const {
    if (!condition.starts_with("gitdir:") && !condition.starts_with("gitdir/i:")) return condition;
    const std::string kind = condition.substr(0, condition.find(':') + 1);
    std::string pattern = condition.substr(kind.size());
    if (pattern.starts_with("~/")) {
      pattern.replace(0, 1, escape_wildcards(host_.locations.home));
    } else if (pattern.starts_with("./")) {
      pattern.replace(0, 1, escape_wildcards(parent_of(resolve(source.path).path)));
    }
    const std::string folder(parent_of(pattern.substr(0, pattern.find_first_of("*?[\\")) + "x"));
    if (folder.starts_with('/') && !may_hold_repository(normalise(folder))) return std::nullopt;
    return kind + pattern;
  }

  [[nodiscard]] bool may_hold_repository(const std::string& folder) const {
    std::vector<std::string> seen = {host_.locations.project, host_.setup.entered_as};
    for (const ResolvedPath& where : host::paths_of_rules(policy_, host_, host::is_grant)) {
      seen.push_back(where.path);
    }
    for (const host::KnownPath& known : host_.known) {
      if (known.role == host::KnownPath::Role::Repository) seen.push_back(known.where.path);
    }
    const std::string named = lowercase(folder);
    const std::string real = lowercase(resolve(folder).path);
    return std::ranges::any_of(seen, [&](const std::string& path) {
      const std::string lower = lowercase(path);
      return !path.empty() && (is_within(lower, named) || is_within(named, lower) ||
                               is_within(lower, real) || is_within(real, lower));
    });
  }

  // Whether the setting comes along, perhaps with a login taken out of it.
  bool keep(git::GitSetting& setting, const Source& source) {
    const std::string name = setting.section + "." + setting.key;
    const std::string when = source.condition.empty() ? "" : " (if " + source.condition + ")";
    if (matches_any_name(kHostOnly, name) || diverts_granted_repository(setting)) return false;
    if (matches_any_name(kSigning, name) && !is_git_false(setting.value)) {
      if (!policy_.sign.value) files_.leave_behind("git's signing" + when, "--sign");
      return false;
    }
    if (source.may_be_any_file &&
        (!setting.subsection.empty() || !matches_any_name(kCommonSections, setting.section))) {
      files_.leave_behind(fmt::format("part of {}, as a sandbox could have included it",
                                      files_.shown(source.path)));
      return false;
    }
    const bool is_login = matches_any_name(kLogins, name);
    const bool had_url_login =
        int{remove_url_logins(setting.subsection)} + int{remove_url_logins(setting.value)} > 0;
    if (is_login || had_url_login) {
      if (!policy_.repository) files_.leave_behind("git's credentials", "--branch NAME");
      if (is_login) return false;
    }
    if (holds_credential(setting)) {
      files_.leave_behind(fmt::format("git's {}, which holds a credential", name));
      return false;
    }
    show_named(setting, source.may_grant);
    return true;
  }

  static bool holds_credential(const git::GitSetting& setting) {
    if (setting.section == "user") {
      // These are public, however random they look.
      if (matches_any_name("name email signingkey", setting.key)) return false;
    }
    // Neither a trailer's name nor a commit in an alias that runs no shell is one.
    if ((setting.section == "trailer" && setting.key == "key") ||
        (setting.section == "alias" && !setting.value.starts_with('!') &&
         !setting.value.starts_with('-') && names_commit(setting.value))) {
      return false;
    }
    if (setting.key == "extraheader") return !setting.value.empty();
    const bool is_named_by_user = matches_any_name("alias color pretty", setting.section);
    return (!is_named_by_user && is_credential_setting(setting.key, setting.value)) ||
           mask_credentials(setting.subsection + " " + setting.value).count > 0;
  }

  // --repo and --branch work over https alone, whatever the user prefers on the host.
  [[nodiscard]] bool diverts_granted_repository(const git::GitSetting& setting) const {
    if (!policy_.repository || setting.section != "url") return false;
    if (policy_.git_ssh.value && !policy_.github.repository) return false;
    const std::string url = policy_.repository->name.url();
    return url.starts_with(setting.value) ||
           policy_.repository->other_url.starts_with(setting.value);
  }

  void show_named(const git::GitSetting& setting, bool may_grant) {
    const std::string name = setting.section + "." + setting.key;
    std::string_view value = setting.value;
    if (value.starts_with(":(optional)")) value.remove_prefix(value.find(')') + 1);
    const std::string path = value.starts_with("~/")
                                 ? join_path(host_.locations.home, value.substr(2))
                                 : std::string(value);
    if (matches_any_name(kCommands, name)) {
      grants_.show_programs(value, "git's " + setting.name(), may_grant);
    } else if (name == "core.hookspath" && path.starts_with('/')) {
      grants_.show_hooks(path, "git's hooks", may_grant);
    } else if (matches_any_name(kNamedFiles, name) && path.starts_with('/')) {
      grants_.show(path, "git's " + name, may_grant);
      if (name == "init.templatedir") {
        grants_.show_hooks(join_path(path, "hooks"), "git's hooks", may_grant);
      }
    }
  }

  void copy_variables() {
    for (const auto& [name, value] : host_.environment) {
      if (matches_any_name("GIT_AUTHOR_* GIT_COMMITTER_* GIT_LFS_SKIP_SMUDGE EMAIL", name)) {
        host_.setup.variables[name] = value;
      }
    }
    const int count = number_at_start<int>(files_.variable("GIT_CONFIG_COUNT")).value_or(0);
    int kept = 0;
    for (int index = 0; index < std::min(count, kMostVariableSettings); ++index) {
      const std::string name = files_.variable(fmt::format("GIT_CONFIG_KEY_{}", index));
      const std::size_t first = name.find('.');
      const std::size_t last = name.rfind('.');
      if (first == std::string::npos) continue;
      git::GitSetting setting{lowercase(name.substr(0, first)),
                              first == last ? "" : name.substr(first + 1, last - first - 1),
                              lowercase(name.substr(last + 1)),
                              files_.variable(fmt::format("GIT_CONFIG_VALUE_{}", index))};
      if (!keep(setting, {})) continue;
      host_.setup.variables[fmt::format("GIT_CONFIG_KEY_{}", kept)] = setting.name();
      host_.setup.variables[fmt::format("GIT_CONFIG_VALUE_{}", kept)] = setting.value;
      host_.setup.variables["GIT_CONFIG_COUNT"] = std::to_string(++kept);
    }
  }

  const policy::Policy& policy_;
  host::HostFacts& host_;
  UserFiles& files_;
  SetupGrants& grants_;
  std::size_t files_read_ = 0;
  int copies_ = 0;
};

}  // namespace

void carry_git_config(const policy::Policy& policy, host::HostFacts& host, UserFiles& files,
                      SetupGrants& grants) {
  GitConfigCopier(policy, host, files, grants).run();
}

}  // namespace corral::agent
