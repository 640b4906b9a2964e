#pragma once

// Tells of the files that are made, moved in or written in some trees, and in folders made later.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "workspace/guard/folder_watch.h"

namespace corral::workspace {

class TreeWatch {
 public:
  struct File {
    std::string path;
    std::uint64_t folder_inode = 0;  // with the name, it stays when the folder is renamed
    bool may_have_changed = true;    // else it was there at the start, or its folder has moved
  };

  using Wants = std::function<bool(const std::string& folder)>;
  using OnFile = std::function<void(const File& file)>;

  TreeWatch(std::vector<std::string> tops, Wants wants, OnFile on_file);

  [[nodiscard]] int fd() const { return watch_.fd(); }  // to poll; it may be -1
  [[nodiscard]] bool is_walking() const { return !unvisited_.empty(); }

  // Each takes a short time.
  void read_events();
  void walk_on();
  void poll_unwatched();  // the folders that the kernel has no watch left for

 private:
  struct Folder {
    std::string path;
    std::uint64_t inode = 0;
  };
  struct Visit {
    std::string path;
    bool is_first = false;  // of the walk at the start
    bool is_after_loss = false;
  };

  void visit(const Visit& next);

  std::vector<std::string> tops_;
  Wants wants_;
  OnFile on_file_;
  FolderWatch watch_;
  std::vector<Visit> unvisited_;
  std::map<std::size_t, Folder> watched_;           // by the watch's number
  std::map<std::string, std::uint64_t> unwatched_;  // by path, its time of change
  std::string last_polled_;
};

}  // namespace corral::workspace
