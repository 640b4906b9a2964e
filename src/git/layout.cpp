#include "git/layout.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

namespace corral::git {
namespace {

constexpr auto kGitFolderEntries = std::to_array<GitFolderEntry>({
    {"config", GitFileKind::Config},
    {"config.worktree", GitFileKind::Config},
    {"hooks", GitFileKind::Hooks},
    {"commondir", GitFileKind::Redirection},
    {"remotes", GitFileKind::Remotes},
    {"branches", GitFileKind::Remotes},
    {"rebase-merge/git-rebase-todo", GitFileKind::Sequence},
    {"rebase-merge/strategy", GitFileKind::Sequence},
    {"sequencer/opts", GitFileKind::Sequence},
});

// From githooks(5).
constexpr std::string_view kHookNames =
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg "
    "commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update "
    "proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc "
    "post-rewrite sendemail-validate post-index-change";

// kContents is `objects`, or what a later run could arm by adding only that.
enum GitMark : unsigned { kHead = 1, kContents = 2, kRefs = 4, kCommonDir = 8, kDotGit = 16 };

constexpr auto kMarkNames = std::to_array<std::pair<std::string_view, GitMark>>({
    {"head", kHead},
    {"objects", kContents},
    {"config", kContents},
    {"config.worktree", kContents},
    {"hooks", kContents},
    {"refs", kRefs},
    {"commondir", kCommonDir},
    {".git", kDotGit},
});

bool is_fixed_entry(const GitFolderEntry& entry) {
  return entry.kind != GitFileKind::Remotes && entry.kind != GitFileKind::Sequence;
}

void add_git_folder(const std::string& folder, std::vector<ObeyedPath>& paths) {
  for (const GitFolderEntry& entry : kGitFolderEntries) {
    if (is_fixed_entry(entry)) paths.push_back({join_path(folder, entry.name), entry.kind});
  }
  paths.push_back({join_path(folder, "gitdir"), GitFileKind::Redirection});
}

void add_hook_folders(const std::string& work_tree, const GitReferences& named,
                      std::vector<ObeyedPath>& paths) {
  for (const std::string& name : named.hook_folders) {
    const std::string folder = path_from(work_tree, name);
    const ResolvedPath where = resolve(folder);
    if (where.kind == FileKind::Device) continue;  // /dev/null is the usual way to turn hooks off
    for (std::string& path : hook_paths(folder, is_within(work_tree, where.path))) {
      paths.push_back({std::move(path), GitFileKind::Hooks});
    }
  }
}

}  // namespace

std::span<const GitFolderEntry> obeyed_in_git_folder() {
  return kGitFolderEntries;
}

// A git folder under modules/ has a name of any depth.
bool is_obeyed_below_dot_git(std::span<const std::string_view> names) {
  const auto is_listed = [](std::string_view name) {
    const auto* entry = std::ranges::find(kGitFolderEntries, name, &GitFolderEntry::name);
    return name == "gitdir" || (entry != kGitFolderEntries.end() && is_fixed_entry(*entry));
  };
  if (names.empty()) return true;  // a file that names the git folder
  if (names.back().ends_with(kInertHookSuffix)) return false;
  if (names.front() != "modules" && names.front() != "worktrees") return is_listed(names.front());
  const auto listed = std::ranges::find_if(names, is_listed);
  if (listed == names.end()) return false;
  // A branch or tag, as in modules/NAME/refs/heads/config. The name itself may be "refs".
  constexpr std::ptrdiff_t kPartsBeforeBranch = 4;
  return listed - names.begin() < kPartsBeforeBranch ||
         std::find(names.begin() + 2, listed - 1, "refs") == listed - 1;
}

bool GitMarks::add(std::string_view name, bool is_folder) {
  for (const auto& [marking, mark] : kMarkNames) {
    if (name != marking) continue;
    if (mark != kHead || !is_folder) marks_ |= mark;
    return true;
  }
  return false;
}

bool GitMarks::has_dot_git() const {
  return (marks_ & kDotGit) != 0;
}

bool GitMarks::may_be_git_folder() const {
  const auto has = [&](unsigned wanted) { return (marks_ & wanted) == wanted; };
  return has(kHead | kContents | kRefs) || has(kHead | kCommonDir);
}

bool is_git_folder(const std::string& folder) {
  const auto has = [&](std::string_view name) { return has_entry(join_path(folder, name)); };
  return has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
}

bool has_own_objects(const std::string& git_folder) {
  return has_entry(join_path(git_folder, "objects"));
}

std::span<const std::string_view> git_folder_marks() {
  static constexpr std::array<std::string_view, 3> kMarks = {"HEAD", "refs", "commondir"};
  return kMarks;
}

bool leads_to_submodules(std::string_view path) {
  constexpr std::string_view kModules = "/.git/modules";
  if (path.ends_with("/.git") || path.ends_with(kModules)) return true;
  constexpr std::array<std::string_view, 6> kParts = {"objects", "refs",  "logs",
                                                      "info",    "hooks", "branches"};
  return path.find(kModules) != std::string_view::npos &&
         std::ranges::none_of(split(path.substr(path.find(kModules)), '/'),
                              [&](auto name) { return std::ranges::count(kParts, name) > 0; });
}

bool is_hook_name(std::string_view name) {
  return std::ranges::count(split(kHookNames, ' '), lowercase(name)) > 0;
}

std::vector<std::string> hook_paths(const std::string& folder, bool holds_more) {
  if (!holds_more) return {folder};
  std::vector<std::string> paths;
  for (const std::string_view name : split(kHookNames, ' ')) {
    paths.push_back(join_path(folder, name));
  }
  return paths;
}

// git takes the whole file as the path, less its last line ends.
std::optional<std::string_view> read_redirection(std::string_view text, bool is_dot_git) {
  constexpr std::string_view kPrefix = "gitdir: ";
  const std::string_view named = text.substr(0, text.find_last_not_of("\r\n") + 1);
  if (!is_dot_git) return named;
  return named.starts_with(kPrefix) ? std::optional(named.substr(kPrefix.size())) : std::nullopt;
}

bool is_usual_commondir(std::string_view folder, std::string_view named) {
  return named == "../.." && name_of(parent_of(folder)) == "worktrees";
}

// git runs "git-merge-STRATEGY", and with a slash in it that is a file of the work tree.
bool sequence_runs_a_command(std::string_view name, std::string_view text) {
  if (name == "strategy") return text.find('/') != std::string_view::npos;
  if (name == "opts") {
    const auto options = parse_git_config_strictly(text);
    return !options || std::ranges::any_of(*options, [](const GitSetting& option) {
      return option.key == "strategy" && option.value.find('/') != std::string::npos;
    });
  }
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    line = trim(line);
    return line.starts_with("exec") || line.starts_with('x');
  });
}

bool is_repository_link(std::string_view path) {
  constexpr std::array<std::string_view, 5> kNames = {".git", "commondir", "gitdir", "worktrees",
                                                      "modules"};
  return std::ranges::count(kNames, name_of(path)) > 0;
}

std::vector<ObeyedPath> obeyed_by_git(const std::string& work_tree, const Repository& repository,
                                      const GitReferences& users, const std::string& home) {
  std::vector<ObeyedPath> paths;
  paths.reserve(users.includes.size());
  for (const std::string& file : users.includes) paths.push_back({file, GitFileKind::Config});
  const std::string dot_git = join_path(work_tree, ".git");
  if (repository.git_folder != dot_git && resolve(dot_git).kind == FileKind::File) {
    paths.push_back({dot_git, GitFileKind::Redirection});
  } else if (repository.git_folder != dot_git && has_entry(dot_git)) {
    add_git_folder(dot_git, paths);  // a link
  }
  if (repository.git_folder.empty()) return paths;
  add_git_folder(repository.git_folder, paths);
  if (repository.common_folder != repository.git_folder) {
    add_git_folder(repository.common_folder, paths);
    // These belong to the other work trees.
    for (const char* name : {"worktrees", "modules"}) {
      paths.push_back({join_path(repository.common_folder, name), GitFileKind::Redirection});
    }
  }
  add_hook_folders(work_tree, users, paths);
  std::vector<std::string> configs = {join_path(repository.common_folder, "config"),
                                      join_path(repository.git_folder, "config.worktree")};
  for (std::size_t at = 0; at < std::min(configs.size(), kMaxIncludedConfigs); ++at) {
    const std::string text = read_file(configs[at], kMaxGitFileBytes).value_or("");
    const GitReferences found = find_git_references(parse_git_config(text), configs[at], home);
    add_hook_folders(work_tree, found, paths);
    for (const std::string& file : found.includes) {
      paths.push_back({file, GitFileKind::Config});
      configs.push_back(file);
    }
  }
  return paths;
}

bool is_gits_trial_link(const std::string& path) {
  const std::string_view name = name_of(path);
  return name.size() == std::string_view("tXXXXXX").size() && name.starts_with('t') &&
         name_of(parent_of(path)) != "hooks" && read_link(path).value_or("testing") == "testing";
}

}  // namespace corral::git
