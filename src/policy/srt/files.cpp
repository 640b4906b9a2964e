// srt keeps reading and writing apart, and each has its own order of precedence. corral has one
// list in which the longer path wins, so each grant is settled against the denials here.

#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"
#include "policy/srt/sections.h"
#include "policy/units.h"

namespace corral::policy {
namespace {

using FileRules = std::vector<FileRule>;

constexpr std::uint32_t kSrtSearchDepth = 3;
constexpr std::uint32_t kSrtMaxSearchDepth = 10;

// To srt a brace or backslash is itself, and ** crosses folders even within a name.
std::string as_corral_glob(const YamlNode& item) {
  std::string_view text = item.text();
  if (text.ends_with("/**")) text.remove_suffix(2);
  std::string glob = text.starts_with('/') ? "/" : "";
  for (std::string_view name : split(text, '/')) {
    if (name.starts_with("**") && name != "**") {
      glob += "**/";
      name.remove_prefix(1);
    }
    if (name.find("**") != std::string_view::npos && name != "**") {
      throw error_at(item.origin, in_quotes(item.value) + " has ** in the middle of a name",
                     {{"write it as a folder", "**/"}});
    }
    for (const char letter : name) {
      if (letter == '{' || letter == '\\') glob += '\\';
      glob += letter;
    }
    glob += '/';
  }
  if (glob.size() > 1) glob.pop_back();
  return glob;
}

// Whether the rule names `path` or a folder above it.
bool rule_covers(const FileRule& rule, std::string_view path) {
  if (!is_within(path, rule.path)) return false;
  for (; !rule.glob.empty() && path != rule.path; path = parent_of(path)) {
    if (matches_path(rule.glob, relative_to(path, rule.path))) return true;
  }
  return rule.glob.empty();
}

bool any_covers(const FileRules& rules, std::string_view path) {
  return std::ranges::any_of(rules, [&](const FileRule& rule) { return rule_covers(rule, path); });
}

bool any_overlaps(const FileRules& rules, std::string_view path) {
  return std::ranges::any_of(rules, [&](const FileRule& rule) {
    return is_within(path, rule.path) || is_within(rule.path, path);
  });
}

bool is_in_tmp(std::string_view path) {
  return is_within(path, "/tmp") || is_within(path, "/var/tmp");
}

class SrtFiles {
 public:
  SrtFiles(const YamlNode& document, const Folders& folders, Layer& layer)
      : document_(document),
        section_(document.require("filesystem")),
        folders_(folders),
        layer_(layer) {
    read(section_.require("denyRead").items(), Access::Deny, hidden_);
    read(srt_list(&section_, "allowRead"), Access::ReadOnly, shown_);
    read(section_.require("allowWrite").items(), Access::ReadWrite, writable_);
    read(section_.require("denyWrite").items(), Access::DenyWrite, frozen_);
    for (const YamlNode& file : srt_list(document.find("credentials"), "files"))
      read_credential(file);
    drop_write_globs();
  }

  void protect_startup_files(const FindNamed& find) {
    if (!any_overlaps(writable_, folders_.current)) return;
    Names names = {".gitconfig", ".gitmodules",      ".bashrc",        ".bash_profile", ".zshrc",
                   ".zprofile",  ".profile",         ".ripgreprc",     ".mcp.json",     ".vscode",
                   ".idea",      ".claude/commands", ".claude/agents", ".git/hooks"};
    if (srt_switch(&section_, "allowGitConfig")) {
      lift_git_config(section_.require("allowGitConfig").origin);
    } else {
      names.emplace_back(".git/config");
    }
    for (std::string& path : find(names, search_depth())) {
      frozen_.push_back({Access::DenyWrite, std::move(path), "", section_.origin});
    }
    layer_.remarks.push_back(
        {"unlike srt, corral lets the command create a missing .bashrc, .gitmodules or the like "
         "in this folder, unless it is one of corral's own guarded files"});
  }

  void settle() {
    layer_.fs.project_replaced = section_.origin;
    // /tmp is the sandbox's own, and so is the home unless it is named.
    show_by_default("/");
    show_by_default(folders_.home);
    const std::string& here = folders_.current;
    if (is_left_out(here) && is_in_tmp(parent_of(here))) show_by_default(here);
    for (const FileRule& rule : shown_) show(rule);
    for (const FileRule& rule : writable_) grant(rule);
    for (const FileRule& rule : hidden_) hide(rule);
    for (const FileRules* rules : {&frozen_, &credentials_}) {
      layer_.fs.rules.insert(layer_.fs.rules.end(), rules->begin(), rules->end());
    }
  }

 private:
  void read(std::span<const YamlNode> items, Access access, FileRules& rules) const {
    for (const YamlNode& item : items) {
      for (FileRule& rule : parse_file_rules(access, as_corral_glob(item), item.origin, folders_)) {
        rules.push_back(std::move(rule));
      }
    }
  }

  void read_credential(const YamlNode& entry) {
    if (entry.require("mode").choice({"deny", "mask"}) == 1) {
      throw error_at(entry.origin, "corral cannot mask a file",
                     {{"hide it", R"("mode": "deny")"},
                      {"or in a corral policy", "secrets: {NAME: {file: PATH, hosts: [HOST]}}"}});
    }
    entry.check_keys({"path", "mode", "injectHosts"});
    read({&entry.require("path"), 1}, Access::Deny, credentials_);
  }

  void drop_write_globs() {
    std::erase_if(writable_, [&](const FileRule& rule) {
      if (rule.glob.empty()) return false;
      layer_.remarks.push_back({fmt::format(
          "{}: a glob in allowWrite has no effect, as in srt on Linux", rule.origin.text())});
      return true;
    });
  }

  void lift_git_config(const Origin& origin) {
    const std::string path = join_path(folders_.current, ".git/config");
    if (!any_covers(writable_, path)) return;
    writable_.push_back({Access::ReadWrite, path, "", origin});
    layer_.remarks.push_back(
        {origin.text() + ": allowGitConfig lets the command choose what your git runs", true});
  }

  [[nodiscard]] std::size_t search_depth() const {
    const YamlNode* entry = document_.find("mandatoryDenySearchDepth");
    if (entry == nullptr) return kSrtSearchDepth;
    const std::uint32_t depth = parse_count(entry->text(), entry->origin);
    if (depth > kSrtMaxSearchDepth) {
      throw error_at(entry->origin, "the depth is too large", {{"write", "a number from 1 to 10"}});
    }
    return depth;
  }

  // With the lowest rank, since what the file only implies must not lift a denial of the user's.
  void show_by_default(const std::string& path) {
    if (any_covers(credentials_, path) ||
        (any_covers(hidden_, path) && !any_covers(shown_, path))) {
      return;
    }
    Origin origin = section_.origin;
    origin.rank = 1;
    layer_.fs.rules.push_back({access_at({.path = path}), path, "", origin});
  }

  // Whether srt shows the host's file there, and the sandbox's own /tmp is in the way.
  [[nodiscard]] bool is_left_out(const std::string& path) const {
    return is_in_tmp(path) && !is_within(path, folders_.home) && !any_covers(writable_, path);
  }

  void show(const FileRule& rule) {
    if (any_overlaps(hidden_, rule.path)) return grant(rule);
    if (!is_left_out(rule.path) || is_within(rule.path, folders_.current)) return;
    if (rule.glob.empty() && is_in_tmp(parent_of(rule.path))) return show_by_default(rule.path);
    layer_.remarks.push_back({rule.origin.text() +
                              ": this allowRead has no effect, as /tmp and /var/tmp are the "
                              "sandbox's own: name a file or a folder in them"});
  }

  // denyWrite beats allowWrite whichever is longer.
  [[nodiscard]] Access access_at(const FileRule& rule) const {
    const bool is_frozen =
        rule.glob.empty() ? any_covers(frozen_, rule.path) : any_overlaps(frozen_, rule.path);
    // Inside a hidden folder only an allowWrite that is itself inside one counts.
    const bool is_hidden = any_covers(hidden_, rule.path);
    const auto makes_writable = [&](const FileRule& other) {
      return rule_covers(other, rule.path) && (!is_hidden || any_covers(hidden_, other.path));
    };
    return !is_frozen && std::ranges::any_of(writable_, makes_writable) ? Access::ReadWrite
                                                                        : Access::ReadOnly;
  }

  void grant(FileRule rule) {
    if (any_covers(credentials_, rule.path)) return;
    rule.access = access_at(rule);
    layer_.fs.rules.push_back(std::move(rule));
  }

  void hide(FileRule rule) {
    const auto is_same = [&](const FileRule& other) {
      return other.path == rule.path && other.glob == rule.glob;
    };
    if (std::ranges::any_of(shown_, is_same)) return;
    if (rule.path == "/" && rule.glob.empty()) rule.glob = "*";  // the root itself has no cover
    layer_.fs.rules.push_back(std::move(rule));
  }

  const YamlNode& document_;
  const YamlNode& section_;
  const Folders& folders_;
  Layer& layer_;
  FileRules hidden_;
  FileRules shown_;
  FileRules writable_;
  FileRules frozen_;
  FileRules credentials_;
};

}  // namespace

void read_srt_files(const YamlNode& document, const Folders& folders, const FindNamed& find,
                    Layer& layer) {
  SrtFiles files(document, folders, layer);
  files.protect_startup_files(find);
  files.settle();
}

}  // namespace corral::policy
