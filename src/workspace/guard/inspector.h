#pragma once

// Follows leads as the host's programs would, and tells what a run has planted from what was there.

#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "workspace/guard/held.h"
#include "workspace/guard/known.h"
#include "workspace/guard/territory.h"
#include "workspace/guard/unlocker.h"

namespace corral {

// What is the user's, of the files that are not known.
enum class Presumption : std::uint8_t {
  All,    // the command has not started
  ByAge,  // those that neither changed nor moved into place after the start
  None,   // all were listed before the command started
};

struct Baseline {
  const Territory& territory;
  KnownFiles& known;
  FileMoment start = 0;
  Presumption presumption = Presumption::ByAge;
};

class Inspector {
 public:
  // With no unlocker it passes over what is closed to it.
  explicit Inspector(const Baseline& baseline, Unlocker* unlocker = nullptr,
                     std::size_t most_leads = std::numeric_limits<std::size_t>::max());

  // The user's own files become known.
  void follow(std::vector<Lead> leads);

  [[nodiscard]] const std::map<std::string, Suspect>& suspects() const { return suspects_; }
  [[nodiscard]] bool saw_everything() const { return saw_everything_; }

 private:
  // A file or link that a lead comes to.
  struct Sighting {
    const Lead& lead;
    std::string path;
    std::string base;
    KnownFile file;
    bool is_recent = false;
    bool is_users = false;
    bool is_copy = false;  // it is the user's only as the twin of a file elsewhere
  };

  void follow_one(const Lead& lead);
  void enter_folder(const Lead& lead, const std::string& folder);
  void enter_git_folder(const Lead& lead, const std::string& folder);
  void add_hook_leads(const Lead& from, const std::string& named, bool is_new);

  std::optional<Sighting> look(const Lead& lead, const std::string& path);
  std::optional<Sighting> look_at(const Lead& lead, const FilePlace& place);
  [[nodiscard]] bool may_have_moved(const Sighting& seen) const;
  [[nodiscard]] bool is_copy(const Sighting& seen) const;
  [[nodiscard]] bool may_be_new_git_folder(const std::string& folder) const;
  [[nodiscard]] bool changed_lately(const std::string& path) const;
  [[nodiscard]] bool is_swept_folder(const std::string& named) const;

  void judge_file(const Sighting& seen);
  void judge_config(const Sighting& seen);
  [[nodiscard]] bool is_planted(const Sighting& seen, const GitSetting& setting) const;
  void follow_work_tree(const Sighting& seen, const std::string& named);
  void judge_redirection(const Sighting& seen);
  Suspect& suspect(const Sighting& seen, std::string_view what);

  Baseline baseline_;
  Unlocker* unlocker_;
  std::size_t leads_left_;
  std::vector<Lead> waiting_;
  std::set<std::tuple<std::string, Lead::Kind, std::string, bool>> followed_;
  std::set<std::string> entered_git_folders_;
  std::map<std::string, Suspect> suspects_;
  bool saw_everything_ = true;
};

}  // namespace corral
