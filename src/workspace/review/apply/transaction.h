#pragma once

#include <string>

#include "workspace/review/apply/journal.h"

namespace corral::workspace {

// Waits for the right to change the project's files and reviews, and holds it. First it rolls back
// or completes what a killed corral left.
class ApplyLock {
 public:
  explicit ApplyLock(std::string project_state);

  // Orders the steps and carries them out. If it throws, nothing has changed. A signal that ends
  // corral waits until all is done or rolled back.
  void commit(Journal journal);

  // Makes a finished apply in another folder the project's latest.
  void take_over(const std::string& folder);

 private:
  void recover();
  void roll_back(const Journal& journal);
  void complete(const Journal& journal);
  [[nodiscard]] std::string pending() const;

  std::string project_state_;
  Fd folder_;  // empty if there was no room to make it
  int no_room_ = 0;
};

// For any command. Where nothing was interrupted it costs one system call.
void finish_interrupted_apply(const std::string& project_state);

}  // namespace corral::workspace
