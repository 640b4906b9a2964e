#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/event_loop.h"
#include "sandbox/linux/init/root/folder_signals.h"
#include "sandbox/linux/init/root/root.h"

namespace corral::sandbox {

// Covers a path again as soon as the host replaces or creates it. If it cannot, it throws from the
// loop, which ends the run.
class CoverWatch {
 public:
  // Only the first in a process may use dnotify, whose signal does not say whose it is.
  CoverWatch(Root& root, std::size_t mounts, EventLoop& loop, bool is_first = true);

 private:
  // The mount around the last cover, which the next one often shares.
  struct Watched {
    int folder = -1;
    int number = -1;
  };

  bool use_inotify();  // false if the user has no instance left
  void change_to_inotify();
  int watch_folder(int folder);  // the watch's number, or -1 with errno
  void watch(std::size_t index, Watched& last);
  void refresh(std::size_t first, std::size_t end);
  void read_events();

  Root& root_;
  std::size_t mounts_;
  EventLoop& loop_;
  Fd inotify_;
  std::optional<FolderSignals> signals_;  // at first, and where inotify is used up
  // By watched folder and name in it: the mounts that lie there or further down.
  std::map<std::pair<int, std::string>, std::set<std::size_t>> waiting_;
  EventLoop::Wait readable_;
  EventLoop::Wait changeover_;
};

}  // namespace corral::sandbox
