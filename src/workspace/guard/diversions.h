#pragma once

// Files that were taken off the host and swapped for a link, which leads the sandbox to the
// command's version and the host to its own. run_folder.h says how.

#include <list>
#include <set>
#include <string>

#include "workspace/guard/copy_pair.h"

namespace corral::workspace {

class Diversions {
 public:
  explicit Diversions(GuardState& state) : state_(state) {}

  // False if it cannot be done, and the file is then as it was.
  bool divert(const Suspect& suspect);

  // For a link that the command has moved or copied, or that a killed run has left. False if it is
  // no run's link.
  bool adopt(const Suspect& link);

  // As Covers::tend().
  bool tend(const std::set<std::string>* changed);

  // Once no process of the run is left, it puts the host's version in place of each link.
  void finish();

 private:
  struct Diversion {
    CopyPair pair;
    std::string name;
    Fd folder;           // that the link lies in
    std::string inside;  // its path in the sandbox
    FileMoment began = current_moment();
    bool is_gone = false;
    bool is_put_aside = false;  // perhaps, by the host's git
  };

  [[nodiscard]] std::string new_name() const;
  [[nodiscard]] CopyPair make_pair(const Suspect& suspect, const std::string& name, bool is_link);
  bool swap_in_link(const FilePlace& place, const std::string& name, Fd& original) const;
  [[nodiscard]] bool has_link(const FilePlace& place, const std::string& name) const;
  static bool is_in_place(const Diversion& diversion);
  static std::string path_now(const Diversion& diversion);
  void forget(const std::string& path, const std::string& link);
  bool outlives_its_link(Diversion& diversion, const std::string& path) const;
  void replace_link(const FilePlace& place, const std::string& name, int folder,
                    const std::string& file, bool may_share);
  void put_back(const Diversion& diversion);
  bool tend_one(Diversion& diversion, bool is_last);

  GuardState& state_;
  Fd hosts_versions_;
  std::list<Diversion> diversions_;
};

}  // namespace corral::workspace
