#pragma once

// Follows candidates as the host's programs would, and tells what a run has planted from what was
// there.

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/resolved_path.h"
#include "workspace/guard/held.h"
#include "workspace/guard/known.h"
#include "workspace/guard/scope.h"
#include "workspace/guard/unlocker.h"

namespace corral::workspace {

// What is the user's, of the files that are not known.
enum class Presumption : std::uint8_t {
  All,    // the command has not started
  ByAge,  // those that neither changed nor moved into place after the start
  None,   // all were listed before the command started
};

enum class CoverState : std::uint8_t {
  None,
  Covered,   // the command has had no way to change it
  Changing,  // the host has just replaced it, and the cover is about to come back
};

struct Baseline {
  const GuardScope& scope;
  KnownFiles& known;
  FileMoment start = 0;
  Presumption presumption = Presumption::ByAge;
  std::function<CoverState(const std::string&)> cover_state;  // if set
};

// What the classifier looked at, so that a change there can be traced back to a folder to list.
struct Trail {
  std::string path;
  std::string origin;
  bool was_listed = false;  // any entry of it matters
};

class Classifier {
 public:
  // With no unlocker it passes over what is closed to it.
  explicit Classifier(const Baseline& baseline, Unlocker* unlocker = nullptr,
                      std::size_t most_candidates = std::numeric_limits<std::size_t>::max());

  // The user's own files become known.
  void follow(std::vector<Candidate> candidates);

  [[nodiscard]] const std::map<std::string, Suspect>& suspects() const { return suspects_; }
  [[nodiscard]] const std::vector<Trail>& trails() const { return trails_; }
  [[nodiscard]] std::set<std::string> git_folders() const;  // those with objects of their own
  [[nodiscard]] bool saw_everything() const { return saw_everything_; }
  // Why each look failed that might succeed another time.
  [[nodiscard]] const std::vector<std::string>& failures() const { return failures_; }

 private:
  // A file or link that a candidate comes to.
  struct Sighting {
    const Candidate& candidate;
    std::string path;
    std::string base;
    KnownFile file;
    bool is_recent = false;
    bool is_users = false;
    bool is_copy = false;   // it is the user's only as the twin of a file elsewhere
    std::string diversion;  // the name that it leads to, if it is one of the guard's own links
  };

  void follow_one(Candidate candidate);
  bool passes_links(Candidate& candidate, const std::vector<Link>& links);
  void enter_folder(const Candidate& candidate, const std::string& folder);
  void enter_git_folder(const Candidate& candidate, const std::string& folder);
  void add_hook_candidates(const Candidate& from, const std::string& named, bool is_new);

  std::optional<Sighting> look(const Candidate& candidate, const std::string& path);
  std::optional<Sighting> look_at(const Candidate& candidate, const FilePlace& place);
  bool note_if_failure(const std::string& path);
  void decide_owner(Sighting& seen, bool is_steady, bool was_seen);
  // When a folder around it may have been moved into place, or 0.
  [[nodiscard]] FileMoment time_of_move(const std::string& path, std::string_view base) const;
  [[nodiscard]] bool may_have_moved(const Sighting& seen) const;
  [[nodiscard]] bool is_copy(const Sighting& seen) const;
  [[nodiscard]] bool may_be_new_git_folder(const std::string& folder) const;
  [[nodiscard]] bool changed_lately(const std::string& path) const;
  [[nodiscard]] bool is_swept_folder(const std::string& named) const;

  void judge_file(const Sighting& seen);
  void follow_references(const Sighting& seen, const std::vector<git::GitSetting>& settings);
  void judge_config(const Sighting& seen);
  [[nodiscard]] bool is_planted(const Sighting& seen, const git::GitSetting& setting) const;
  void follow_work_tree(const Sighting& seen, const std::string& named);
  void judge_redirection(const Sighting& seen);
  Suspect& suspect(const Sighting& seen, std::string_view what);

  Baseline baseline_;
  Unlocker* unlocker_;
  std::size_t candidates_left_;
  std::vector<Candidate> waiting_;
  std::set<std::tuple<std::string, Candidate::Kind, std::string, bool>> followed_;
  std::set<std::string> entered_git_folders_;
  std::map<std::string, Suspect> suspects_;
  std::vector<Trail> trails_;
  std::vector<std::string> failures_;
  bool saw_everything_ = true;
};

}  // namespace corral::workspace
