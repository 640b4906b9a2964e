#pragma once

// The commits that a repository names, read from its files because a launch cannot wait for git.

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace corral::git {

inline constexpr std::size_t kMaxTips = 200'000;

struct Tips {
  std::set<std::string> ids;       // of refs, stashes, and each HEAD, FETCH_HEAD and the like
  std::set<std::string> unjudged;  // of the branches that hold a review's unaccepted commits
  std::set<std::string> shallow;   // where a shallow clone's history ends
  bool is_whole = true;            // false if git could find a commit that is not among them
};

// `folder` is a git folder with objects of its own, and holds no link.
Tips read_tips(const std::string& folder);

// The commit that a work tree has checked out. Empty if it has none, or that cannot be read.
std::string read_head(const std::string& work_tree);

// One line of a reflog.
struct RefMove {
  std::string from;
  std::string to;
};

std::vector<RefMove> parse_ref_moves(std::string_view text);

}  // namespace corral::git
