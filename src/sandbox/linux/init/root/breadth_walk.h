#pragma once

#include <dirent.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <string>

namespace corral::sandbox {

// SessionServer the entries under some folders, the shallowest first, and can pause after any
// entry. It follows no link, and passes over what it cannot read.
class BreadthWalk {
 public:
  struct Entry {
    int folder = -1;
    const std::string& folder_path;
    const char* name = nullptr;
    unsigned char type = DT_UNKNOWN;
  };

  // `enter` is asked about each folder before it is read. `visit` gets every other entry.
  BreadthWalk(std::function<bool(int folder, const std::string& path)> enter,
              std::function<void(const Entry&)> visit);

  void add(std::string folder) { waiting_.push_back(std::move(folder)); }

  // Goes on for that many entries. False if it ran out of them first.
  bool advance(std::size_t entries);

  void clear();

 private:
  bool open_next();

  std::function<bool(int, const std::string&)> enter_;
  std::function<void(const Entry&)> visit_;
  std::deque<std::string> waiting_;
  std::string path_;
  std::unique_ptr<DIR, int (*)(DIR*)> stream_{nullptr, closedir};
};

}  // namespace corral::sandbox
