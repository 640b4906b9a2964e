#pragma once

// What a review's last run could not read of the host's files. It stays out of a snapshot, where it
// would outlive the host's file and so the cover that a fork's plan puts on it.

#include <optional>
#include <string>

#include "plan/plan.h"
#include "workspace/review/stage/review.h"

namespace corral::workspace {

class ReviewCovers {
 public:
  // At each launch.
  static void note(const Review& review, const plan::Plan& plan);

  explicit ReviewCovers(const Review& review);

  // What the run saw in place of the host's entry at this absolute path, if it was covered.
  [[nodiscard]] std::optional<std::string> stand_in(const std::string& path,
                                                    std::uint64_t changed) const;

  [[nodiscard]] bool had_sudo() const { return had_sudo_; }

 private:
  std::uint64_t launched_;
  std::vector<plan::Mount> mounts_;
  plan::ScanSpec scan_;
  bool masks_ = false;
  bool had_sudo_ = false;
};

}  // namespace corral::workspace
