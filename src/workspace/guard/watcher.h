#pragma once

#include <sys/stat.h>

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "workspace/guard/folder_watch.h"
#include "workspace/guard/removals.h"
#include "workspace/guard/triage.h"

namespace corral::workspace {

// A thread that works while the command runs. It walks the tree once, so that the user's guarded
// files become known, deals on sight with whatever is planted, and keeps the private copies in
// step. It has the guard's parts to itself until stop().
class GuardWatcher {
 public:
  static constexpr std::size_t kMaxHeldOnSight = 1000;

  // All are called from the thread.
  struct Events {
    std::function<void()> began;
    std::function<void(const HeldFile&)> held;  // though the user may have written it
    std::function<void()> moved;                // a root has been renamed
    std::function<void()> overwhelmed;          // once, past kMaxHeldOnSight
  };

  struct Parts {
    GuardState& state;
    Covers& covers;
    Diversions& diversions;
    Triage& triage;
    Removals* removals;
    FileMoment oldest_start;
  };

  GuardWatcher(const Parts& parts, Events events);
  GuardWatcher(const GuardWatcher&) = delete;
  GuardWatcher& operator=(const GuardWatcher&) = delete;
  ~GuardWatcher();

  // Lends the guard's parts to `work`. What changes meanwhile is seen afterwards.
  void interrupt(const std::function<void()>& work);

  // The rest may be asked only after this, and tell the truth only if the command is dead by then.
  void stop();

  [[nodiscard]] bool saw_no_write() const { return has_walked_ && is_watching_all_ && !saw_write_; }
  [[nodiscard]] bool is_quiet(const struct stat& folder) const;

 private:
  using Clock = std::chrono::steady_clock;
  using Inode = std::pair<dev_t, ino_t>;
  using Origins = std::map<std::string, std::set<std::string>, std::less<>>;

  struct Watched {
    std::string path;  // empty if it is watched only for the private copies
    Inode inode;
    bool is_quiet = true;
    bool is_walked = false;
    bool is_close = false;
    std::set<std::string> copies;
  };

  void start_thread();
  void begin_watching();
  [[nodiscard]] Clock::time_point next_look(Clock::time_point next_poll) const;
  void keep_watch();
  bool rest(Clock::time_point until, bool or_a_change);
  void check_known_files();
  bool read_changes();
  void note_change(const FolderWatch::Change& change);
  void look_again_for(const std::string& path, bool with_all_below);
  void forget(std::size_t number);
  void walk_all_again();
  void follow_moves();
  void tend_copies();
  void take_a_turn();
  void note_owner_if_due();
  void follow(std::vector<Candidate> candidates);
  void keep_trail(const Trail& trail);
  std::vector<std::string> visit(const std::string& path, std::vector<Candidate>& candidates);
  [[nodiscard]] bool has_changed_file(int folder, const std::vector<FolderEntry>& entries) const;

  Parts parts_;
  GuardState& state_;
  Events events_;

  std::optional<FolderWatch> watch_;
  std::map<std::size_t, Watched> watched_;
  std::map<Inode, std::size_t> numbers_;
  std::map<std::string, bool> urgent_;  // to be looked at next, perhaps with their subfolders
  std::deque<std::string> unwalked_;
  Origins looked_at_;  // the folders to list again if the path changes
  Origins listed_;     // or anything in it
  std::set<std::string> changed_copies_;
  std::size_t moves_seen_ = 0;
  Clock::time_point next_check_;
  bool has_begun_ = false;
  bool has_noted_owner_ = false;
  bool owes_all_copies_ = true;
  bool has_restless_copies_ = false;
  bool has_walked_ = false;
  bool is_watching_all_ = true;
  bool has_lost_changes_ = false;
  bool owes_a_walk_ = false;
  bool saw_write_ = false;

  Pipe stop_ = make_pipe();
  std::thread thread_;
};

}  // namespace corral::workspace
