#pragma once

// Finds the first file of the project that changes on the host while a run works on its staged
// copy.

#include <cstdint>
#include <functional>
#include <string>
#include <thread>

#include "base/fd.h"

namespace corral::workspace {

class HostEditWatch {
 public:
  using OnEdit = std::function<void(const std::string& path)>;

  // It works on a thread of its own, which calls `on_edit` at most once. `since` is in nanoseconds
  // on the clock that stamps files.
  HostEditWatch(std::string project, std::uint64_t since, OnEdit on_edit);
  HostEditWatch(const HostEditWatch&) = delete;
  HostEditWatch& operator=(const HostEditWatch&) = delete;
  ~HostEditWatch();

 private:
  Pipe stop_ = make_pipe();
  std::thread thread_;
};

}  // namespace corral::workspace
