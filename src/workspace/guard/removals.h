#pragma once

// The guard's end of the pipe on which the library in the sandbox asks for a covered file to go.
// On macOS, git's script asks on it for a config to be saved.

#include <functional>
#include <string>

#include "workspace/guard/run_folder.h"

namespace corral::workspace {

class Removals {
 public:
  using Answer = std::function<std::string(const std::string& token, const std::string& path)>;

  Removals(const GuardFolder& folder, Answer answer);

  [[nodiscard]] int fd() const { return pipe_.get(); }

  // Answers the requests that wait, without blocking.
  void serve();

 private:
  const GuardFolder& folder_;
  Answer answer_;
  Fd pipe_;
  std::string unread_;
};

}  // namespace corral::workspace
