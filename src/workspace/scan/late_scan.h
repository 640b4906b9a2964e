#pragma once

// Keeps deny globs and `scan` in force for files that the host makes or changes during a run.

#include <atomic>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <thread>

#include "base/fd.h"
#include "plan/plan.h"
#include "sandbox/late_covers.h"
#include "workspace/scan/memory.h"

namespace corral::workspace {

class LateScan {
 public:
  struct Findings {
    std::set<std::string> covered;    // beyond those of the plan
    std::set<std::string> left_open;  // since the command may have written them
    std::string failure;
  };

  // It works on a thread of its own. `launch` is from WriteTimes::now(), before the launch's scan.
  LateScan(const plan::Plan& plan, const SecretFiles& at_launch,
           std::unique_ptr<sandbox::LateCovers> sandbox, std::uint64_t launch);
  LateScan(const LateScan&) = delete;
  LateScan& operator=(const LateScan&) = delete;
  ~LateScan() { finish(); }

  // Has the thread end, without waiting for it.
  void stop();
  const Findings& finish();

 private:
  Findings findings_;
  std::unique_ptr<sandbox::LateCovers> sandbox_;
  std::atomic<bool> is_over_ = false;
  Pipe running_ = make_pipe();
  std::thread thread_;
};

}  // namespace corral::workspace
