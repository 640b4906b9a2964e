#pragma once

// The staged changes of one or more runs. In a project's state folder:
//
//   reviews/ID/about            a Review
//   reviews/ID/applied          what has been applied of it
//   reviews/ID/conversation     empty; an agent has worked in it
//   reviews/ID/index.N          git's index when its Nth run began
//   reviews/ID/LAYER/tree/      an overlay's upper folder, or a whole copy
//   reviews/ID/LAYER/base       in a fork, a link to the snapshot's files beneath its tree
//   reviews/ID/LAYER/bases      what the host had at each changed path
//   reviews/ID/LAYER/originals/ the content of those, for a merge
//
// A run, an apply or a discard holds a lock on the review's folder.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "host/locations.h"
#include "workspace/stored.h"

namespace corral::workspace {

struct StageOverlay {
  std::string name;  // as in StagedFolder
  std::string path;  // on the host
  bool is_copy = false;
};

struct Review {
  std::string folder;
  std::string name;
  std::vector<std::string> runs;
  std::uint64_t started = 0;           // the last run, in nanoseconds
  bool is_settled = false;             // the bases of all that the last run changed are noted
  std::vector<StageOverlay> overlays;  // the project's first
  std::vector<std::string> guarded;    // what git's config, links and the policy led to
  std::string git_folder;              // empty without a repository
  std::string common_folder;
  TextMap refs;                      // when the first run began
  std::vector<std::string> stashes;  // likewise
  std::uint64_t first_started = 0;
  std::string identity;  // of the project's folder, which keeps it when it is renamed
  // False for a review of version 1: its overlay shows the host's git state as that changes, and
  // in its copy every folder is writable.
  bool has_snapshot = false;
  bool is_home_only = false;  // it is not pending, but can be applied by name
  // The commits that the user had checked out while a run went on. Their files showed through.
  std::vector<std::string> shown_commits;
  std::uint64_t head_log_size = 0;  // of the host's reflog of HEAD, when the last run began

  [[nodiscard]] const std::string& id() const { return runs.front(); }
  [[nodiscard]] const std::string& title() const { return name.empty() ? id() : name; }
  [[nodiscard]] const StageOverlay& project() const { return overlays.front(); }
  [[nodiscard]] std::string path_of(const StageOverlay& overlay, std::string_view part) const;
  [[nodiscard]] std::string index_path(std::size_t run) const;
  [[nodiscard]] std::string ledger_path() const;
  [[nodiscard]] bool is_pending() const;
  [[nodiscard]] bool is_in_use() const;
  [[nodiscard]] bool is_displaced() const;  // another folder is at its project's path
  [[nodiscard]] bool is_stranded() const;   // that, or nothing is there

  void save() const;
  [[nodiscard]] Fd lock() const;  // throws if it is in use
  void remove() const;
};

// The ledger of what has been applied. It changes in the same transaction as the files.
TextMap read_ledger(const Review& review);
std::string ledger_bytes(const TextMap& ledger);
std::string ledger_file_key(const StageOverlay& overlay, std::string_view path);
inline constexpr const char* kLedgerDone = "done";  // the last run, once nothing is left

std::optional<Review> read_review(const std::string& folder);  // throws if it is damaged

std::string reviews_folder(const std::string& project_state);

// Oldest first. One that cannot be read is reported and left out.
std::vector<Review> list_reviews(const std::string& project_state);
std::vector<Review> list_sound_reviews(const std::string& project_state);  // and reports none
bool has_damaged_review(const std::string& project_state);

// The latest with that name, or that a run of that id took part in. A displaced one is found
// only by id.
std::optional<Review> find_review(const std::string& project_state, std::string_view word);

}  // namespace corral::workspace
