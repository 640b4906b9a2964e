#include "workspace/review/snapshot/store.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/files.h"
#include "base/letters.h"
#include "base/numbers.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/resolve.h"
#include "workspace/entry.h"
#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

constexpr const char* kListedMark = "listed";
constexpr const char* kUsersFile = "users";
constexpr const char* kHeldSnapshot = "snapshot";  // in a fork's review

std::string snapshots_folder(const host::Locations& locations) {
  return join_path(resolve(locations.state).path, "snapshots.v1");
}

Error no_such_snapshot(std::string_view id) {
  return coded(ErrorCode::Workspace, Error(fmt::format("there is no snapshot \"{}\"", id),
                                           {{"list them", "corral snapshot --list"}}));
}

std::string folder_of_snapshot(const host::Locations& locations, std::string_view id) {
  if (!is_word_with(id, "-")) throw no_such_snapshot(id);
  return join_path(snapshots_folder(locations), id);
}

// While it is held, no draft is between being made and being locked.
Fd lock_snapshots(const std::string& parent) {
  Fd all = make_folders(parent);
  wait_for_lock(all.get(), LOCK_EX, parent);
  return all;
}

std::vector<std::string> clear_and_list(const std::string& parent) {
  std::vector<std::string> names = names_in(lock_snapshots(parent).get(), parent);
  for (const std::string& name : names) release_snapshot(join_path(parent, name));
  return names;
}

}  // namespace

std::string Snapshot::id() const {
  return last_name(review.folder);
}

bool Snapshot::has_installs() const {
  return has_entry(join_path(review.folder, kReviewInstalls));
}

Snapshot Snapshot::at(const std::string& folder) {
  const TreeEntry mark = entry_in(AT_FDCWD, join_path(folder, kListedMark));
  std::optional<Review> review = mark.exists() ? read_review(folder) : std::nullopt;
  if (!review) throw no_such_snapshot(name_of(folder));
  return {std::move(*review), mark.modified};
}

Snapshot find_snapshot(const host::Locations& locations, std::string_view id) {
  return Snapshot::at(folder_of_snapshot(locations, id));
}

std::vector<Snapshot> list_snapshots(const host::Locations& locations) {
  const std::string parent = snapshots_folder(locations);
  std::vector<Snapshot> all;
  if (!has_entry(parent)) return all;
  for (const std::string& name : clear_and_list(parent)) {
    const std::string folder = join_path(parent, name);
    try {
      if (has_entry(join_path(folder, kListedMark))) all.push_back(Snapshot::at(folder));
    } catch (const Error& error) {
      report_damage(error);
    }
  }
  std::ranges::sort(all, {}, &Snapshot::taken);
  return all;
}

void remove_snapshot(const host::Locations& locations, std::string_view id) {
  const std::string folder = folder_of_snapshot(locations, id);
  if (unlink(join_path(folder, kListedMark).c_str()) < 0) throw no_such_snapshot(id);
  release_snapshot(folder);
}

SnapshotDraft::SnapshotDraft(const host::Locations& locations)
    : folder_(join_path(snapshots_folder(locations),
                        fmt::format("snap-{:012x}", random_bits() >> 16))) {
  clear_and_list(folder_of(folder_));
  const Fd all = lock_snapshots(folder_of(folder_));
  lock_ = make_folders(folder_);
  wait_for_lock(lock_.get(), LOCK_EX, folder_);
}

SnapshotDraft::~SnapshotDraft() {
  lock_.reset();
  try {
    release_snapshot(folder_);
  } catch (const Error& error) {
    report(error);
  }
}

void SnapshotDraft::publish() const {
  replace_file(lock_.get(), kUsersFile, folder_);
  sync_file_system(lock_.get());
  replace_file(lock_.get(), kListedMark, "");
  check(fsync(lock_.get()), "write", folder_);
}

// The link comes before the look at the mark, and release_snapshot() looks in the other order.
void hold_snapshot(const Snapshot& snapshot, const Review& fork) {
  const std::string& folder = snapshot.review.folder;
  const int linked =
      link(join_path(folder, kUsersFile).c_str(), join_path(fork.folder, kHeldSnapshot).c_str());
  if (linked < 0 && errno != ENOENT) throw_errno("hold snapshot", snapshot.id());
  if (linked < 0 || !has_entry(join_path(folder, kListedMark)))
    throw no_such_snapshot(snapshot.id());
}

std::string snapshot_held_by(const Review& review) {
  return read_file(join_path(review.folder, kHeldSnapshot), PATH_MAX).value_or("");
}

void release_snapshot(const std::string& folder) {
  const Fd opened = open_tree_folder(AT_FDCWD, folder);
  const auto is_needed = [&] {
    return entry_in(opened.get(), kListedMark).exists() ||
           entry_in(opened.get(), kUsersFile).links > 1;
  };
  if (!opened || is_needed() || flock(opened.get(), LOCK_EX | LOCK_NB) < 0 || is_needed()) return;
  remove_tree(open_tree_folder(AT_FDCWD, folder_of(folder)).get(), last_name(folder));
}

}  // namespace corral::workspace
