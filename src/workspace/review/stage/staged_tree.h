#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "workspace/entry.h"
#include "workspace/review/stage/review.h"

namespace corral::workspace {

inline constexpr std::size_t kMaxStagedDepth = 200;
inline constexpr std::size_t kMaxStagedPathBytes = 3500;
inline constexpr std::size_t kMaxStagedPaths = 5'000'000;

// A path where the stage may differ from the host.
struct StagedPath {
  std::string path;
  TreeEntry staged;
  TreeEntry host;
  std::uint64_t host_folder_changed = 0;  // of the nearest folder around it that the host has
};

// A snapshot's file is known by its inode alone: its other names come and go.
inline TreeEntry as_frozen(TreeEntry entry) {
  entry.changed = 0;
  return entry;
}

// A folder as a reviewed run sees it, read from outside with nothing mounted. With no stage it is
// the host's folder.
class StagedTree {
 public:
  explicit StagedTree(const std::string& host_folder);
  StagedTree(const Review& review, const StageOverlay& overlay);

  [[nodiscard]] int host() const { return host_.get(); }
  [[nodiscard]] int stage() const { return stage_.get(); }

  // In a fork, the snapshot's files beneath the stage. Otherwise -1.
  [[nodiscard]] int base() const { return base_.get(); }

  // The one of the three that supplies the path, or -1.
  [[nodiscard]] int source_of(const std::string& path) const;
  // The same, for a path that is known not to be the host's.
  [[nodiscard]] int stage_of(const std::string& path) const {
    return base_ ? source_of(path) : stage();
  }
  [[nodiscard]] bool is_staged(const std::string& path) const;
  [[nodiscard]] TreeEntry entry(const std::string& path) const;
  [[nodiscard]] std::optional<std::string> content(const std::string& path,
                                                   std::size_t limit) const;
  [[nodiscard]] std::vector<std::string> names(const std::string& folder) const;

  // A folder comes before what it holds, which is visited if `visit` returns true. Under an overlay
  // this takes time for what changed, and none for the rest.
  void walk(const std::function<bool(StagedPath)>& visit) const;

 private:
  Fd host_;
  Fd stage_;
  Fd base_;
  bool is_copy_ = false;
};

}  // namespace corral::workspace
