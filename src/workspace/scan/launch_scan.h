#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <thread>

#include "plan/plan.h"
#include "workspace/scan/late_scan.h"
#include "workspace/scan/scan.h"

namespace corral::workspace {

// What the policy's `scan` key does to one run, and its deny globs to the files that appear in it.
class LaunchScan {
 public:
  // Before the launch. It warns, finds what to cover, or throws. It leaves no thread behind.
  LaunchScan(plan::Plan plan, bool quiet);
  LaunchScan(const LaunchScan&) = delete;
  LaunchScan& operator=(const LaunchScan&) = delete;
  ~LaunchScan();

  [[nodiscard]] const plan::Plan& covered_plan() const { return plan_; }

  // After the launch: new files are covered, if the sandbox needs to be told of them, and a
  // warning's scan that ran out of time goes on beside the command.
  void resume(const plan::Plan& launched, std::unique_ptr<sandbox::LateCovers> sandbox);

  // The same for a grant that the run has gained. `plan` has only its mounts, and `began` is from
  // WriteTimes::now() before they were planned.
  void cover_grant(plan::Plan plan, SecretFiles covered,
                   std::unique_ptr<sandbox::LateCovers> sandbox, std::uint64_t began);

  // Once the command has ended, no new file needs a cover.
  void stop_covering();

  // Says what those have found.
  void conclude();

 private:
  struct GrantScan {
    plan::Plan plan;
    SecretFiles covered;
    std::optional<LateScan> new_files;
  };

  void warn();
  void stop();

  plan::Plan plan_;
  bool quiet_;
  std::uint64_t started_;
  SecretFiles covered_;
  ScanRequest request_;
  ScanResult early_;
  ScanResult late_;
  std::atomic<bool> is_over_ = false;
  std::thread thread_;
  std::optional<LateScan> new_files_;
  std::list<GrantScan> grants_;
};

}  // namespace corral::workspace
