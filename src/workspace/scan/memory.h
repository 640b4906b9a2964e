#pragma once

// What a launch's scan keeps for the next one, in the project's state folder.

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "host/locations.h"
#include "workspace/scan/scan.h"

namespace corral::workspace {

using SecretFiles = std::map<std::string, FileRole>;  // by absolute path

class ScanMemory {
 public:
  // One that is missing or damaged, or that another build of corral wrote, knows of no clean file.
  ScanMemory(const host::Locations& locations, std::uint64_t most_bytes);

  // A file that had no find is not read again until its time of change, which no command can set,
  // is another.
  void lend_to(ScanRequest& request);

  // Adds each file that the last launch covered, wherever in the project it lies now, and the other
  // names of each file. A command could have moved its folder to where the scan does not look.
  void follow(SecretFiles& files, std::vector<std::string>& unread);

  // A failure only costs the next launch time, unless there are files to follow.
  void save(const SecretFiles& files);

 private:
  struct Followed {
    std::string path;
    FileRole role = FileRole::Other;
    std::uint64_t inode = 0;
    std::uint64_t folder_inode = 0;

    bool operator==(const Followed&) const = default;
  };

  void read(std::string_view stored);

  std::string project_;
  std::string path_;
  std::uint64_t scanner_ = 0;  // a digest of this program and its limit
  std::uint64_t started_ = 0;
  std::vector<std::uint64_t> were_clean_;  // in order: a digest of each path with its status
  std::vector<Followed> followed_;
  std::set<std::uint64_t> out_of_sight_;  // inodes of those that may lie in a closed folder
  std::mutex mutex_;
  std::vector<std::uint64_t> are_clean_;
};

}  // namespace corral::workspace
