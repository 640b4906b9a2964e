#pragma once

// Each platform implements this file. One that watches nothing is enough: the watcher then polls.

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace corral::workspace {

// Tells of entries that are made, moved in, written or given a mode.
class FolderWatch {
 public:
  struct Change {
    std::size_t folder = 0;  // from add()
    std::string name;        // "." for the folder itself
    bool is_folder = false;
    bool is_gone = false;  // `folder` was removed, and its number is never given again
  };

  FolderWatch();
  FolderWatch(const FolderWatch&) = delete;
  FolderWatch& operator=(const FolderWatch&) = delete;
  // It does not wait for the kernel, and leaves a descriptor open until corral exits.
  ~FolderWatch();

  // To poll. It may be -1.
  [[nodiscard]] int fd() const { return source_.get(); }

  // Numbers the folders, and gives one that it has seen the same number. Nothing if it
  // cannot be watched. A write is told when the file is closed or, if `closely`, at once, and
  // then so is a removal.
  std::optional<std::size_t> add(int folder, bool closely);

  // Takes some of what waits, without blocking. False if changes were lost.
  bool take(std::vector<Change>& changes);

 private:
  Fd source_;
  std::map<std::string, std::size_t> numbers_;  // by the platform's name for the folder
  [[maybe_unused]] std::size_t next_number_ = 0;
};

}  // namespace corral::workspace
