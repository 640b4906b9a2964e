#include "workspace/scan/tree_watch.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/path.h"
#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kFoldersAtOnce = 32;
constexpr std::size_t kPolledAtOnce = 2'000;

}  // namespace

TreeWatch::TreeWatch(std::vector<std::string> tops, Wants wants, OnFile on_file)
    : tops_(std::move(tops)), wants_(std::move(wants)), on_file_(std::move(on_file)) {
  for (const std::string& top : tops_) unvisited_.push_back({top, true});
}

void TreeWatch::read_events() {
  std::vector<FolderWatch::Change> changes;
  if (!watch_.take(changes)) {
    std::erase_if(unvisited_, [](const Visit& next) { return next.is_after_loss; });
    for (const std::string& top : tops_) unvisited_.push_back({top, false, true});
  }
  for (const FolderWatch::Change& change : changes) {
    const auto folder = watched_.find(change.folder);
    if (folder == watched_.end()) continue;
    if (change.is_gone) {
      watched_.erase(folder);
    } else if (change.name == ".") {
      continue;
    } else if (std::string path = join_path(folder->second.path, change.name); !change.is_folder) {
      on_file_({std::move(path), folder->second.inode});
    } else if (wants_(path)) {
      visit({std::move(path)});  // at once, as the next events may be from within it
    }
  }
}

void TreeWatch::walk_on() {
  for (std::size_t left = kFoldersAtOnce; left > 0 && !unvisited_.empty(); --left) {
    const Visit next = std::move(unvisited_.back());
    unvisited_.pop_back();
    visit(next);
  }
}

// Watching comes first, so that no file falls between the two.
void TreeWatch::visit(const Visit& next) {
  const Fd folder = open_no_links(AT_FDCWD, next.path, O_RDONLY | O_DIRECTORY);
  struct stat status {};
  if (!folder || fstat(folder.get(), &status) < 0) return;
  bool is_known = false;
  if (const auto number = watch_.add(folder.get(), false)) {
    const auto [known, is_new] = watched_.try_emplace(*number);
    if (!is_new && known->second.path == next.path && !next.is_after_loss) return;
    known->second = {next.path, status.st_ino};
    is_known = !is_new && !next.is_after_loss;
  } else {
    const auto [known, is_new] = unwatched_.try_emplace(next.path);
    if (!is_new && known->second == changed_time(status)) return;
    known->second = changed_time(status);
  }
  for (const FolderEntry& entry : entries_if_listed(folder.get())) {
    std::string path = join_path(next.path, entry.name);
    if (entry.kind == FolderEntry::Kind::Other) {
      on_file_({std::move(path), status.st_ino, !next.is_first && !is_known});
    } else if (entry.kind == FolderEntry::Kind::Folder && wants_(path)) {
      unvisited_.push_back({std::move(path), next.is_first, next.is_after_loss});
    }
  }
}

void TreeWatch::poll_unwatched() {
  auto folder = unwatched_.upper_bound(last_polled_);
  for (std::size_t left = kPolledAtOnce; left > 0 && folder != unwatched_.end(); --left) {
    last_polled_ = folder->first;
    struct stat status {};
    if (lstat(last_polled_.c_str(), &status) < 0) {
      folder = unwatched_.erase(folder);
      continue;
    }
    if (changed_time(status) != folder->second) unvisited_.push_back({last_polled_});
    ++folder;
  }
  if (folder == unwatched_.end()) last_polled_.clear();
}

}  // namespace corral::workspace
