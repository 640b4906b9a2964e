#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/event_loop.h"
#include "plan/launch_spec.h"
#include "sandbox/linux/init/root/breadth_walk.h"

namespace corral::sandbox {

// What goes over a pipe of the host's: one of mode 0, so that a listing still shows a pipe.
void make_closed_pipe();

// Covers the files that neither a mount's flags nor Landlock can protect as a kind, so that each
// has to be found. It works in init, inside the new root: on the top of each grant before the
// command starts, and on the rest beside it.
//
// A named pipe opens on a read-only mount, and whoever reads it takes the host's data.
//
// A write through `mmap` leaves a program's set-id bits and capabilities in place. That matters
// when root launches. An ordinary user's command can set those bits on the user's files anyway.
class SpecialFileCovers {
 public:
  SpecialFileCovers(const plan::LaunchSpec& spec, EventLoop& loop);
  SpecialFileCovers(const SpecialFileCovers&) = delete;
  SpecialFileCovers& operator=(const SpecialFileCovers&) = delete;

  [[nodiscard]] std::optional<Error> note_of_frozen() const;

 private:
  bool enter_read_only(int folder, const std::string& path);
  [[nodiscard]] bool is_live_and_writable(const std::string& path) const;
  void cover_pipe(const std::string& path) const;
  void freeze_if_privileged(int folder, const char* name, const std::string& folder_path);
  void begin_watching();
  void search_on();
  void read_events();

  const plan::LaunchSpec& spec_;
  EventLoop& loop_;
  BreadthWalk pipes_;
  BreadthWalk programs_;
  std::vector<std::string> frozen_;
  std::size_t slices_left_ = 0;
  Fd inotify_;
  std::map<int, std::string> watched_;
  EventLoop::Wait readable_;
  EventLoop::Wait next_slice_;
};

}  // namespace corral::sandbox
