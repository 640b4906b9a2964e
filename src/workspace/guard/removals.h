#pragma once

// The guard's end of the pipe on which the library in the sandbox asks for a covered file to go.

#include <string>

#include "workspace/guard/covers.h"

namespace corral::workspace {

class Removals {
 public:
  explicit Removals(const GuardFolder& folder);

  [[nodiscard]] int fd() const { return pipe_.get(); }

  // Answers the requests that wait, without blocking.
  void serve(Covers& covers);

 private:
  const GuardFolder& folder_;
  Fd pipe_;
  std::string unread_;
};

}  // namespace corral::workspace
