#pragma once

// A repository's branches and tags, read without running git and whatever its config says.

#include <string>
#include <string_view>

#include "workspace/review/stage/staged_tree.h"

namespace corral::workspace {

inline constexpr std::size_t kMaxRefs = 200'000;
inline constexpr std::string_view kSymbolicRef = "ref: ";

// A git folder's two parts, as paths in the tree of the overlay that holds them.
struct GitPlace {
  const StageOverlay* overlay = nullptr;  // none without a repository
  std::string own;                        // HEAD and the index
  std::string common;
};

GitPlace git_place_of(const Review& review);

// Full names to object ids, and "HEAD" to an id or to "ref: NAME". What is malformed is left out.
TextMap read_refs(const StagedTree& tree, const GitPlace& place);

// Empty on a branch with no commit.
std::string head_commit(const TextMap& refs);
std::string read_head_commit(const StagedTree& tree, const GitPlace& place);  // reads no other ref
std::string value_or_empty(const TextMap& map, const std::string& key);

// Whether an apply brings it across by its name.
bool is_carried_ref(std::string_view name);

// The branches, tags, notes and HEAD that the review's runs have moved and that are not applied.
TextMap moved_refs(const Review& review, const TextMap& ledger, const TextMap& staged,
                   const TextMap& host);

// Where a ref stood for the runs: at their start, or as it was last applied.
std::string base_of_ref(const Review& review, const TextMap& ledger, const std::string& name);

}  // namespace corral::workspace
