#include "workspace/review/warnings/live.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repository.h"
#include "workspace/git/ignored.h"
#include "workspace/git/output.h"
#include "workspace/git/refs.h"
#include "workspace/review/report/wording.h"
#include "workspace/review/warnings/concerns.h"
#include "workspace/scan/placeholders.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kFewChanges = 100;
constexpr std::size_t kMaxLiveFiles = 5000;
constexpr std::size_t kMaxLiveLines = 15;

struct LiveSearch {
  const StagedTree& project;
  const HoldRules& rules;

  // The sweep has dealt with the guarded files.
  [[nodiscard]] std::vector<std::string> flags_of(const std::string& path,
                                                  const FileVersion& before) const {
    const TreeEntry entry = project.entry(path);
    const FileVersion after{entry.has_content(), entry.is_link(),
                            entry.is_file() && (entry.mode & 0111) != 0,
                            [&] { return project.content(path, kMaxInspectedBytes); }};
    std::vector<std::string> lines;
    const std::optional<Hold> hold = rules.judge(path, before, after, "");
    if (hold && hold->kind != Hold::Kind::Guarded &&
        (!before.exists || before.content() != after.content())) {
      lines.push_back(fmt::format("{}: {}", path, hold->text()));
    }
    for (const Concern& concern : find_concerns(path, before, after)) {
      lines.push_back(concern.place() + ": " + concern.text);
    }
    return lines;
  }

  [[nodiscard]] bool is_masked_copy(const std::string& path) const {
    return project.content(path, kMaxInspectedBytes).value_or("").find(kMaskPlaceholder) !=
           std::string::npos;
  }
};

// The files at a commit, by path.
struct CommittedFiles {
  CommittedFiles(ScratchGit& git, const std::string& commit,
                 const std::vector<std::string>& paths) {
    if (commit.empty() || paths.empty()) return;
    GitCall call{{"ls-tree", "-z", "-r", commit, "--"}, "", {{"GIT_LITERAL_PATHSPECS", "1"}}};
    if (paths.size() <= kFewChanges)
      call.words.insert(call.words.end(), paths.begin(), paths.end());
    std::set<std::string> wanted;
    for (const auto& [path, version] : parse_tree_listing(git.attempt(call).output)) {
      if (!std::ranges::binary_search(paths, path)) continue;
      modes[path] = version.mode;
      wanted.insert(ids[path] = version.id);
    }
    blobs = git.read_objects(wanted);
  }

  [[nodiscard]] FileVersion at(const std::string& path) const {
    const std::string mode = value_or_empty(modes, path);
    return {!mode.empty(), mode == "120000", mode == "100755",
            [this, &path] { return value_or_empty(blobs, value_or_empty(ids, path)); }};
  }

  TextMap modes;
  TextMap ids;
  TextMap blobs;
};

std::string as_summary(std::vector<std::string> lines, const std::string& last) {
  if (lines.empty() && last.empty()) return "";
  if (const std::size_t all = lines.size(); all > kMaxLiveLines) {
    lines.resize(kMaxLiveLines);
    lines.push_back(fmt::format("and {} more", all - kMaxLiveLines));
  }
  if (!last.empty()) lines.push_back(last);
  std::string text = "corral: look at these changes before you run or push them:\n";
  for (const std::string& line : lines) text.append("  ").append(printable(line)).append("\n");
  return text;
}

}  // namespace

LiveWarnings::LiveWarnings(const host::Locations& locations, bool masks)
    : locations_(locations), masks_(masks) {
  const git::Repository repository = git::find_repository(locations.project);
  if (repository.git_folder.empty()) return;
  git_folder_ = repository.git_folder;
  common_folder_ = repository.common_folder;
  try {
    commit_ = read_head_commit(StagedTree(common_folder_),
                               {nullptr, std::string(relative_to(git_folder_, common_folder_))});
  } catch (const Error&) {
    commit_.clear();  // then all of a changed file counts as new
  }
}

std::string LiveWarnings::describe(std::vector<std::string> changed) const try {
  if (changed.empty()) return "";
  std::ranges::sort(changed);
  const StagedTree project(locations_.project);
  const HoldRules rules(locations_.project, {});
  const LiveSearch search{project, rules};
  const auto is_plain = [&](const std::string& path) { return search.flags_of(path, {}).empty(); };
  if (changed.size() <= kFewChanges && std::ranges::all_of(changed, is_plain)) return "";

  ScratchGit git(locations_, common_folder_);
  const TextMap ignored = find_ignored(git, project, {changed, git_folder_, common_folder_});
  std::size_t searched = 0;
  std::erase_if(changed, [&](const std::string& path) {
    return ignored.contains(path) &&
           !(masks_ && ++searched <= kMaxLiveFiles && search.is_masked_copy(path));
  });
  const std::size_t unsearched = changed.size() - std::min(changed.size(), kMaxLiveFiles);
  changed.resize(changed.size() - unsearched);
  std::erase_if(changed, is_plain);
  const CommittedFiles committed(git, commit_, changed);
  std::vector<std::string> lines;
  for (const std::string& path : changed) {
    for (std::string& line : search.flags_of(path, committed.at(path)))
      lines.push_back(std::move(line));
  }
  std::string last;
  if (!lines.empty() && !ignored.empty()) {
    last = fmt::format("and {} changed, as in {}", count_of(ignored.size(), "git-ignored file"),
                       ignored.begin()->second);
  }
  if (unsearched > 0) last = count_of(unsearched, "more changed file") + " went unsearched";
  return as_summary(std::move(lines), last);
} catch (const Error& error) {
  return printable(
             fmt::format("corral: the changes were not searched for flags: {}", error.what())) +
         "\n";
}

}  // namespace corral::workspace
