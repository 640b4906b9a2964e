#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <cstdint>
#include <ctime>
#include <functional>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "base/fd.h"

namespace corral::sandbox {

using FileIdentity = std::pair<dev_t, std::uint64_t>;
FileIdentity identity_of(const struct statx& file);

// The status of an entry, or with no name of the descriptor itself. Links are not followed.
bool look_at(int folder, const char* name, struct statx& file);

// By the clock that stamps files, which lags the exact one.
timespec file_time_now();

// Whether the file system says that the file was made at that time or later.
bool is_born_since(const struct statx& file, const timespec& time);
bool is_touched_since(const struct statx& file, const timespec& time);

// Adds up the blocks under some paths, an entry at a step, while a hostile command changes them.
class TreeWalk {
 public:
  enum class Mounts : std::uint8_t { Skip, EnterWritable };

  struct Sum {
    std::uint64_t all = 0;
    std::uint64_t created = 0;  // of `all`, in files made since the start
    std::uint64_t changed = 0;  // in older files that were touched since
    bool incomplete = false;    // a folder that was touched since could not be read
  };

  // For a file that was made or touched since the start. `name` is empty for a root.
  using OnChanged = std::function<void(int folder, const char* name, const struct statx& file)>;

  // Files in `skipped` are neither counted nor entered.
  TreeWalk(std::vector<int> roots, Mounts mounts, std::set<FileIdentity> skipped, timespec start,
           OnChanged on_changed = {});

  // False when there is nothing left.
  bool step();

  [[nodiscard]] const Sum& sum() const { return sum_; }
  [[nodiscard]] bool saw_mount(std::uint64_t id) const { return mount_ids_.contains(id); }

 private:
  struct CloseStream {
    void operator()(DIR* stream) const { closedir(stream); }
  };

  void visit(int folder, const char* name);
  void enter(int folder, const char* name, const struct statx& status);
  [[nodiscard]] bool may_cross(int folder, const char* name) const;
  [[nodiscard]] bool since_start(const statx_timestamp& time) const;

  std::vector<int> roots_;
  Mounts mounts_;
  std::set<FileIdentity> seen_;  // folders, and files with several names
  timespec start_;
  OnChanged on_changed_;
  std::vector<std::unique_ptr<DIR, CloseStream>> open_;
  std::set<std::uint64_t> mount_ids_;
  Sum sum_;
};

}  // namespace corral::sandbox
