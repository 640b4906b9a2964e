#pragma once

// What only git's reflogs tell: the stashes, and the commits that HEAD has been at.

#include <string>
#include <vector>

#include "workspace/git/refs.h"

namespace corral::workspace {

inline constexpr const char* kStashRef = "refs/stash";
inline constexpr const char* kStashLog = "logs/refs/stash";
inline constexpr const char* kHeadLog = "logs/HEAD";
inline constexpr std::size_t kMaxReflogBytes = 64 << 20;

struct ReflogEntry {
  std::string old_id;
  std::string new_id;
  std::string message;
};

// Oldest first, with those that a stopped merge or rebase has put away.
std::vector<ReflogEntry> read_stashes(const StagedTree& tree, const GitPlace& place);

// The commits that the review's runs made on a detached HEAD and then switched away from.
std::vector<std::string> find_left_commits(const StagedTree& staged, const StagedTree& host,
                                           const GitPlace& place);

// Adds to `shown_commits` those that the host's HEAD has been at since the last run began.
void note_shown_commits(Review& review);

std::string reflog_line(const ReflogEntry& entry, std::uint64_t nanoseconds);

}  // namespace corral::workspace
