#pragma once

#include <sys/stat.h>

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "workspace/guard/folder_watch.h"
#include "workspace/guard/pending.h"
#include "workspace/guard/sweep.h"

namespace corral {

// A thread that works while the command runs. It walks the tree once, so that the user's guarded
// files become known, and holds on sight whatever is planted to redirect git. It has the baseline
// and the holder to itself until stop().
class Lookout {
 public:
  static constexpr std::size_t kMaxHeldOnSight = 1000;

  // `overwhelmed` is called from the thread, once, past that many.
  Lookout(const Baseline& baseline, Holder& holder, const PendingSweep& pending,
          std::function<void()> overwhelmed);
  Lookout(const Lookout&) = delete;
  Lookout& operator=(const Lookout&) = delete;
  ~Lookout();

  // The rest may be asked only after this, and tell the truth only if the command is dead by then.
  void stop();

  [[nodiscard]] SweepResult& result() { return result_; }
  [[nodiscard]] bool saw_no_write() const { return has_walked_ && is_watching_all_ && !saw_write_; }
  [[nodiscard]] bool is_quiet(const struct stat& folder) const;

 private:
  using Clock = std::chrono::steady_clock;

  using Inode = std::pair<dev_t, ino_t>;

  struct Watched {
    std::string path;
    Inode inode;
    bool is_quiet = true;
  };

  void keep_watch();
  bool rest(Clock::duration time, bool until_a_change);
  bool read_changes();
  void forget(std::size_t number);
  void walk_all_again();
  void take_a_turn();
  std::vector<std::string> visit(const std::string& path, std::vector<Lead>& leads);
  [[nodiscard]] bool has_changed_file(int folder, const std::vector<FolderEntry>& entries) const;

  Baseline baseline_;
  Holder& holder_;
  const PendingSweep& pending_;
  std::function<void()> overwhelmed_;

  FolderWatch watch_;
  std::map<std::size_t, Watched> watched_;
  std::map<Inode, std::size_t> numbers_;
  std::map<std::string, bool> urgent_;  // to be looked at next, perhaps with their subfolders
  std::deque<std::string> unwalked_;
  SweepResult result_;
  bool has_walked_ = false;
  bool is_watching_all_ = true;
  bool has_lost_changes_ = false;
  bool owes_a_walk_ = false;
  bool saw_write_ = false;

  Pipe stop_ = make_pipe();
  std::thread thread_;
};

}  // namespace corral
