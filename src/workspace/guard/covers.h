#pragma once

// Private copies that are mounted over the host's files, in the sandbox alone.

#include <chrono>
#include <functional>
#include <list>
#include <optional>
#include <set>
#include <string>

#include "sandbox/guard_link.h"
#include "workspace/guard/copy_pair.h"

namespace corral::workspace {

class Covers {
 public:
  Covers(GuardState& state, sandbox::GuardLink& init) : state_(state), init_(init) {}

  // Before the command starts. Throws to refuse the launch.
  void lay(const plan::GuardSpec::Covered& covered);

  // Gives the host its earlier version back, and the sandbox goes on seeing this one. A link would
  // do that too, but the host's git would take it for a change.
  // For a new file, the host has an empty one until the run ends. If `yields`, it gives up when the
  // file is replaced meanwhile.
  bool lay_late(const Suspect& suspect, bool yields);

  void help_file_tools();

  [[nodiscard]] CoverState state_of(const std::string& path) const;
  // Those whose files nothing but the host can change.
  [[nodiscard]] std::set<std::string> vouching_paths() const;

  // Looks at those whose copies have these names, or at all. True if some need another look soon.
  bool tend(const std::set<std::string>* changed);

  // For the library in the sandbox, which names it by its path there. Gives an errno.
  int remove(const std::string& inside);

  // Once no process of the run is left.
  void finish();

  std::function<void()> stops_vouching = [] {};  // vouching_paths() has one fewer

 private:
  using Clock = std::chrono::steady_clock;

  struct Cover {
    CopyPair pair;
    std::string inside;
    Fd object;  // the host's file that it is mounted on
    bool is_lasting = true;
    bool is_on_placeholder = false;
    std::optional<Clock::time_point> vacant_since;
  };

  [[nodiscard]] CopyPair::Side new_copy();
  void lay_stand_ins(const CopyPair::Setup& setup);
  bool mount(const std::string& copy, const std::string& inside, const Fd& object);
  [[nodiscard]] static bool is_in_place(const Cover& cover);  // throws if it cannot look
  [[nodiscard]] static bool is_seen_in_place(const Cover& cover);
  bool remove_placeholder(const Cover& cover);
  bool tend_one(Cover& cover, bool is_last);  // false if it is to be dropped
  bool follow_replacement(Cover& cover, bool is_last);
  bool uncover(Cover& cover);
  int remove_repository(const std::string& inside);

  GuardState& state_;
  sandbox::GuardLink& init_;
  std::list<Cover> covers_;
  std::size_t copies_ = 0;
  bool helps_file_tools_ = false;
};

}  // namespace corral::workspace
