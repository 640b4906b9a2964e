#pragma once

#include <atomic>
#include <thread>

#include "plan/plan.h"
#include "workspace/scan/scan.h"

namespace corral {

// What the policy's `scan` key does to one run.
class LaunchScan {
 public:
  // Before the launch. It warns, adds covers to the plan, or throws. It leaves no thread behind.
  LaunchScan(Plan& plan, bool quiet);
  LaunchScan(const LaunchScan&) = delete;
  LaunchScan& operator=(const LaunchScan&) = delete;
  ~LaunchScan();

  // After the launch: a warning's scan that ran out of time goes on beside the command.
  void resume();

  // Says what that has found.
  void conclude();

 private:
  void stop();

  const Plan& plan_;
  ScanRequest request_;
  ScanResult early_;
  ScanResult late_;
  std::atomic<bool> is_over_ = false;
  std::thread thread_;
};

// The folder, and the config of its repository if that lies elsewhere.
std::vector<std::string> paths_to_scan(const std::string& project);

}  // namespace corral
