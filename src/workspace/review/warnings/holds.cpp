#include "workspace/review/warnings/holds.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/guard_list.h"
#include "policy/glob.h"
#include "workspace/entry.h"
#include "workspace/parsers.h"
#include "workspace/scan/placeholders.h"

namespace corral::workspace {
namespace {

// The shortest beginning of the path that passes the test, or nothing.
template <typename Test>
std::string topmost(const std::string& path, const Test& test) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    if (std::string part = path.substr(0, end); test(part)) return part;
  }
  return "";
}

std::string topmost_listed(const std::string& path, const std::vector<std::string_view>& globs) {
  return topmost(path, [&](const std::string& part) {
    const std::string folded = host::fold_case(part);
    const std::string_view name = name_of(folded);
    return std::ranges::any_of(globs, [&](std::string_view glob) {
      return policy::matches_name(name_of(glob), name) && policy::matches_path(glob, folded);
    });
  });
}

std::optional<std::string> install_hooks(const FileVersion& version) {
  if (!version.exists) return "";
  return kReadInstallHooks(version.is_link ? "" : version.content().value_or(""));
}

bool changes_install_hooks(const std::string& path, const FileVersion& before,
                           const FileVersion& after) {
  const std::string name = host::fold_case(last_name(path));
  if ((name != "package.json" && name != "composer.json") || !after.exists) return false;
  const std::optional<std::string> hooks = install_hooks(after);
  return !hooks || (!hooks->empty() && hooks != install_hooks(before));
}

std::size_t count_placeholders(const FileVersion& version) {
  if (!version.exists || version.is_link) return 0;
  const std::string text = version.content().value_or("");
  std::size_t count = 0;
  for (std::size_t at = text.find(kMaskPlaceholder); at != std::string::npos;
       at = text.find(kMaskPlaceholder, at + 1)) {
    ++count;
  }
  return count;
}

// The real file is never put in its place: a run could then have a secret copied to where it is
// published or read.
bool gains_placeholders(const FileVersion& before, const FileVersion& after) {
  const std::size_t count = count_placeholders(after);
  return count > 0 && count > count_placeholders(before);
}

bool is_git_setting_name(const std::string& part) {
  static const std::vector<std::string_view> kNames = host::guarded_entries("git/");
  return std::ranges::count(kNames, host::fold_case(last_name(part))) > 0;
}

// Within a .git, a link can stand in for anything. And a submodule may be named "refs", so a file
// such as refs/config passes for a branch only by its content.
bool redirects_git(const std::string& inner, const FileVersion& after) {
  if (!after.exists || after.is_link) return after.is_link;
  if (inner.ends_with(".sample") || topmost(inner, is_git_setting_name).empty()) return false;
  const std::string text = after.content().value_or("?");
  return trim(text).find_first_not_of("0123456789abcdef") != std::string_view::npos;
}

// git takes any folder with a HEAD, objects and refs for a repository, and obeys its config.
bool makes_bare_repository(const std::string& project, const std::string& path,
                           const FileVersion& after) {
  if (host::fold_case(last_name(path)) == "head" && after.exists) {
    const std::string text = after.content().value_or("ref:");
    return after.is_link || text.starts_with("ref:") ||
           (text.size() >= 40 && text.find_first_not_of("0123456789abcdefABCDEF") >= 40);
  }
  return !topmost(path, [&](const std::string& part) {
            return is_git_setting_name(part) &&
                   resolve(join_path(project, join_path(folder_of(part), "HEAD"))).kind ==
                       FileKind::File;
          }).empty();
}

// A link named .vscode or .github would put unflagged files where the host looks.
bool leads_to_listed(const std::string& path, const std::vector<std::string_view>& entries) {
  const std::string name = host::fold_case(last_name(path));
  return std::ranges::any_of(entries, [&](std::string_view entry) {
    if (entry.starts_with("**/")) entry.remove_prefix(3);
    return entry.find('/') != std::string_view::npos && entry.substr(0, entry.find('/')) == name;
  });
}

}  // namespace

std::optional<std::string> read_install_hooks(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const std::optional<Json> manifest = Json::parse(text);
  if (!manifest) return std::nullopt;
  const Json scripts = (*manifest)["scripts"];
  std::string hooks;
  for (const char* name :
       {"preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare",
        "postprepare", "dependencies", "pnpm:devPreinstall", "pre-install-cmd", "post-install-cmd",
        "pre-update-cmd", "post-update-cmd", "pre-autoload-dump", "post-autoload-dump"}) {
    const std::string hook = scripts[name].compact();
    if (hook != "null") hooks.append(name).append(hook);
  }
  return hooks;
}

std::string_view Hold::word() const {
  constexpr std::array kWords = {"guarded", "install-script", "ci-workflow", "outward-link",
                                 "masked",  "ignored",        "repository"};
  return kWords.at(static_cast<std::size_t>(kind));
}

std::string_view Hold::text() const {
  constexpr std::array kTexts = {
      "guarded: the host runs or obeys it",
      "a package install script",
      "a CI workflow",
      "a link that leaves the project",
      "it has gained a placeholder in place of a secret, as a copy of a masked file does",
      "git-ignored",
      "git's own files"};
  return kTexts.at(static_cast<std::size_t>(kind));
}

std::optional<Hold> HoldRules::judge_name(const std::string& path) const {
  static const std::vector<std::string_view> kWorkflows = flagged_entries("ci");
  const auto is_named = [&](const std::string& part) {
    return std::ranges::any_of(guarded_, [&](const std::string& known) {
      return known.size() == part.size() && host::fold_case(known) == host::fold_case(part);
    });
  };
  // Naming a git folder is not naming its config and hooks.
  const auto is_root = [&](const std::string& part) {
    return part == path || (host::is_guarded(part) && repository_around(part) != part);
  };
  if (host::is_guarded(path)) return Hold{Hold::Kind::Guarded, topmost(path, is_root)};
  if (std::string root = topmost(path, is_named); !root.empty()) {
    return Hold{Hold::Kind::Guarded, root};
  }
  if (std::string root = topmost_listed(path, kWorkflows); !root.empty()) {
    return Hold{Hold::Kind::Workflow, root};
  }
  return std::nullopt;
}

std::optional<Hold> HoldRules::judge_link(const std::string& path,
                                          const std::string& target) const {
  const auto is_on_the_way = [&](const std::string& known) { return is_within(known, path); };
  if (leads_to_listed(path, host::guarded_entries("./")) ||
      std::ranges::any_of(guarded_, is_on_the_way)) {
    return Hold{Hold::Kind::Guarded, path};
  }
  if (leads_to_listed(path, flagged_entries("ci"))) return Hold{Hold::Kind::Workflow, path};
  if (leads_to_listed(path, flagged_entries("install"))) {
    return Hold{Hold::Kind::InstallScript, path};
  }
  // In a commit, git would cut the target short there.
  if (target.find('\0') != std::string::npos) return Hold{Hold::Kind::OutwardLink, path};
  // A ".." after a name goes wherever that name leads, and it may be a link too.
  const std::vector<std::string_view> names = split(target, '/');
  const auto first_name = std::ranges::find_if(
      names, [](std::string_view name) { return name != ".." && name != "."; });
  const std::string whole = normalise(path_from(join_path(project_, folder_of(path)), target));
  if (std::find(first_name, names.end(), "..") != names.end() || !is_within(whole, project_) ||
      !is_within(resolve(whole).path, project_)) {
    return Hold{Hold::Kind::OutwardLink, path};
  }
  if (repository_around(std::string(relative_to(whole, project_))).empty()) return std::nullopt;
  return Hold{Hold::Kind::Guarded, path};
}

std::optional<Hold> HoldRules::judge(const std::string& path, const FileVersion& before,
                                     const FileVersion& after,
                                     const std::string& ignored_root) const {
  static const std::vector<std::string_view> kInstallers = flagged_entries("install");
  if (auto hold = judge_name(path)) return hold;
  if (std::string root = repository_around(path); !root.empty()) {
    if (redirects_git(path.substr(root.size()), after)) return Hold{Hold::Kind::Guarded, path};
    return Hold{Hold::Kind::Repository, root};
  }
  if (makes_bare_repository(project_, path, after)) return Hold{Hold::Kind::Guarded, path};
  // A virtual environment's link to its interpreter comes with that folder.
  const bool is_interpreter = !ignored_root.empty() && last_name(folder_of(path)) == "bin" &&
                              last_name(path).starts_with("python");
  if (after.is_link && !is_interpreter) {
    if (auto hold = judge_link(path, after.content().value_or("/"))) return hold;
  }
  if ((ignored_root.empty() || ignored_root == path) && gains_placeholders(before, after))
    return Hold{Hold::Kind::Masked, path};
  if (!ignored_root.empty()) return Hold{Hold::Kind::Ignored, ignored_root};
  if (std::string root = topmost_listed(path, kInstallers); !root.empty() && after.exists) {
    return Hold{Hold::Kind::InstallScript, root};
  }
  if (changes_install_hooks(path, before, after)) return Hold{Hold::Kind::InstallScript, path};
  return std::nullopt;
}

std::string repository_around(const std::string& path) {
  return topmost(path, [](const std::string& part) {
    std::string name = lowercase(last_name(part));
    // HFS+ passes over some invisible marks, and NTFS over dots and spaces at the end.
    std::erase_if(name, [](unsigned char letter) { return letter >= 0x80; });
    name.erase(name.find_last_not_of(". ") + 1);
    return name == ".git" || name == "git~1";
  });
}

std::vector<std::string_view> flagged_entries(std::string_view kind) {
  static const std::vector<std::string_view> kLines = built_in_list("flagged");
  std::vector<std::string_view> entries;
  for (const std::string_view line : kLines) {
    if (line.substr(0, line.find(' ')) == kind) entries.push_back(line.substr(kind.size() + 1));
  }
  return entries;
}

}  // namespace corral::workspace
