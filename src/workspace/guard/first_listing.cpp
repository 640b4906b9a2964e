#include "workspace/guard/first_listing.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>

#include "base/parallel_walk.h"
#include "base/path.h"
#include "git/layout.h"

namespace corral::workspace {
namespace {

// What is listed while init builds the root.
constexpr std::size_t kFoldersBeforeLaunch = 96;
constexpr std::size_t kEntriesBeforeLaunch = 2000;
constexpr std::size_t kCandidatesBeforeLaunch = 2000;
constexpr off_t kLargestFolderBeforeLaunch = 64 << 10;
constexpr std::chrono::seconds kLongestFirstWalk{5};

bool list_some(const GuardScope& scope, Classifier& classifier, EarlierListings& bulk) {
  const std::vector<std::string> roots = scope.roots();
  std::deque<std::string> soon(roots.begin(), roots.end());
  std::deque<std::string> later;
  std::size_t listed = 0;
  bool is_whole = true;
  for (std::size_t count = 0; !soon.empty() || !later.empty(); ++count) {
    // With more waiting than can be listed, the rest of a .git is not worth the time.
    const bool is_hopeless = soon.empty() && count + later.size() > kFoldersBeforeLaunch;
    if (count == kFoldersBeforeLaunch || listed > kEntriesBeforeLaunch || is_hopeless) return false;
    std::deque<std::string>& queue = soon.empty() ? later : soon;
    const std::string path = std::move(queue.front());
    queue.pop_front();
    std::optional<FolderListing> folder = list_if_small(
        open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY), kLargestFolderBeforeLaunch);
    is_whole = is_whole && folder;
    if (!folder) continue;
    listed += folder->entries.size();
    classifier.follow(scope.candidates_in(path, folder->entries));
    for (std::string& next : scope.subfolders(path, folder->entries)) {
      // The host's `git status` at the top obeys their configs, so they come first.
      if (git::leads_to_submodules(next)) {
        soon.push_front(std::move(next));
      } else {
        (scope.is_bulk(next) ? later : soon).push_back(std::move(next));
      }
    }
    if (scope.is_bulk(path)) bulk.emplace(path, std::move(*folder));
  }
  return is_whole;
}

bool list_all(const GuardScope& scope, Classifier& classifier) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestFirstWalk;
  std::mutex mutex;
  std::vector<Candidate> candidates;
  bool is_whole = true;
  walk_in_parallel(scope.roots(), [&](const std::string& path) {
    const auto entries = std::chrono::steady_clock::now() < deadline
                             ? read_folder(open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY))
                             : std::nullopt;
    std::vector<Candidate> found =
        entries ? scope.candidates_in(path, *entries) : std::vector<Candidate>();
    if (!entries || !found.empty()) {
      const std::lock_guard lock(mutex);
      is_whole = is_whole && entries;
      std::ranges::move(found, std::back_inserter(candidates));
    }
    return entries ? scope.subfolders(path, *entries) : std::vector<std::string>();
  });
  classifier.follow(std::move(candidates));
  return is_whole;
}

// The user may have changed them since, and a put-back must not undo that.
void look_at_known_files(const Baseline& baseline, std::set<std::string>& git_folders) {
  for (const std::string& path : baseline.known.changed_files(kCandidatesBeforeLaunch)) {
    const FilePlace place(path);
    const auto status = place.status();
    KnownFile file = *baseline.known.at(path);
    if (!status && (errno == ENOENT || errno == ENOTDIR)) baseline.known.forget(path);
    if (!status || file.was_seen) continue;
    file.stamp = FileStamp::of(*status);
    file.body = place.read(git::kMaxGitFileBytes);
    file.was_kept = false;
    if (!file.body || parent_of(file.body->bytes) != baseline.scope.plan().links_folder()) {
      baseline.known.remember(path, std::move(file));
    }
  }
  for (const auto& [path, file] : baseline.known.all()) {
    const std::string folder(parent_of(path));
    if (file.is_git_config && git_folders.size() < History::kMaxRepositories &&
        git::has_own_objects(folder)) {
      git_folders.insert(folder);
    }
  }
}

}  // namespace

FirstListing list_before_launch(const Baseline& baseline) {
  FirstListing listing;
  Classifier classifier(baseline, nullptr, kCandidatesBeforeLaunch);
  classifier.follow(baseline.scope.standing_candidates());
  listing.is_whole =
      list_some(baseline.scope, classifier, listing.bulk) && classifier.saw_everything();
  listing.git_folders = classifier.git_folders();
  if (!listing.is_whole && baseline.known.was_stored()) {
    look_at_known_files(baseline, listing.git_folders);
  } else if (!listing.is_whole) {
    Classifier of_all(baseline);
    of_all.follow(baseline.scope.standing_candidates());
    listing.is_whole = list_all(baseline.scope, of_all) && of_all.saw_everything();
    listing.git_folders = of_all.git_folders();
  }
  return listing;
}

std::set<std::string> hook_folders_of_bare_repositories(const Baseline& baseline) {
  const plan::GuardSpec& plan = baseline.scope.plan();
  std::set<std::string> folders(plan.hook_folders.begin(), plan.hook_folders.end());
  std::set<std::string> bare;
  std::map<std::string, std::vector<std::string>> named;  // by git folder
  for (const auto& [path, file] : baseline.known.all()) {
    if (!file.is_git_config || !file.body) continue;
    const std::vector<git::GitSetting> settings = git::parse_git_config(file.body->bytes);
    if (git::is_bare(settings)) bare.emplace(parent_of(path));
    std::ranges::move(git::find_git_references(settings, path, plan.home).hook_folders,
                      std::back_inserter(named[std::string(parent_of(path))]));
  }
  if (bare.empty()) return {};
  for (const auto& [folder, hooks] : named) {
    // An included config may be any repository's.
    if (bare.contains(folder) || !git::is_git_folder(folder))
      folders.insert(hooks.begin(), hooks.end());
  }
  std::erase_if(folders, [](const std::string& folder) { return folder.starts_with('/'); });
  return folders;
}

}  // namespace corral::workspace
