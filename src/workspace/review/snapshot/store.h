#pragma once

// A snapshot is a review that never changes and owes nothing to the host's files. In corral's
// state:
//
//   snapshots.v1/ID/             as a review's folder, but that each LAYER/tree is empty
//   snapshots.v1/ID/LAYER/base/  all of that layer's files
//   snapshots.v1/ID/installs/    what sudo installed, with an overlay's marks
//   snapshots.v1/ID/listed       made last, and removed first
//   snapshots.v1/ID/users        each fork's review holds a hard link to it
//
// One that is not listed goes when its last fork does.

#include <string>
#include <string_view>
#include <vector>

#include "host/locations.h"
#include "workspace/review/stage/review.h"

namespace corral::workspace {

inline constexpr const char* kBaseLayer = "base";  // in a fork, a link to its snapshot's
inline constexpr const char* kReviewInstalls = "installs";

struct Snapshot {
  Review review;
  std::uint64_t taken = 0;  // in nanoseconds

  [[nodiscard]] std::string id() const;
  [[nodiscard]] bool has_installs() const;

  static Snapshot at(const std::string& folder);  // throws unless it is listed
};

Snapshot find_snapshot(const host::Locations& locations, std::string_view id);
std::vector<Snapshot> list_snapshots(const host::Locations& locations);  // oldest first
void remove_snapshot(const host::Locations& locations, std::string_view id);

// A new snapshot's folder. Unless it is published, it is removed: at once, or after a kill by the
// next command that looks at the snapshots.
class SnapshotDraft {
 public:
  explicit SnapshotDraft(const host::Locations& locations);
  SnapshotDraft(const SnapshotDraft&) = delete;
  SnapshotDraft& operator=(const SnapshotDraft&) = delete;
  ~SnapshotDraft();

  [[nodiscard]] const std::string& folder() const { return folder_; }
  void publish() const;

 private:
  std::string folder_;
  Fd lock_;
};

// Keeps the snapshot's files for as long as the review is there.
void hold_snapshot(const Snapshot& snapshot, const Review& fork);

// The folder of the snapshot that a review holds, or nothing.
std::string snapshot_held_by(const Review& review);

// Removes it if it is neither listed nor held.
void release_snapshot(const std::string& folder);

}  // namespace corral::workspace
