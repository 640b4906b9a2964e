#include "plan/limits.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace corral::plan {
namespace {

constexpr std::uint64_t kGigabyte = 1 << 30;

host::LimitFacts roomy_host() {
  return {.physical_memory = 16 * kGigabyte,
          .cpus = 4,
          .soft_max_fds = 1024,
          .hard_max_fds = 4096,
          .shared_max_pids = 60000,
          .hard_max_pids = 60000};
}

std::string mechanism_of(const Limits& limits, std::string_view key) {
  for (const LimitRow& row : describe(limits)) {
    if (row.key == key) return row.mechanism;
  }
  return "";
}

TEST(Limits, DefaultsCapMemoryProcessesAndSpaceOnly) {
  std::string shown;
  for (const LimitRow& row : describe(plan_limits({}, roomy_host(), false))) {
    shown += row.key + "=" + row.value + " ";
  }
  EXPECT_EQ(shown, "memory=12GB max_pids=4096 disk_reserve=5%, up to 1GB temporary=8GB ");
}

TEST(Limits, TheDefaultLeavesHalfOfATightHostsProcesses) {
  host::LimitFacts host = roomy_host();
  host.shared_max_pids = 1000;
  EXPECT_EQ(describe(plan_limits({}, host, false))[1].value, "500");
}

TEST(Limits, WhatCannotBeGivenIsRefused) {
  EXPECT_NO_THROW(plan_limits({.max_fds = {{4096}}}, roomy_host(), false));
  EXPECT_THROW(plan_limits({.max_fds = {{4097}}}, roomy_host(), false), Error);
  EXPECT_THROW(plan_limits({.max_pids = {{60000}}}, roomy_host(), false), Error);
  EXPECT_THROW(plan_limits({.max_fds = {{2}}}, roomy_host(), false), Error);
  EXPECT_THROW(plan_limits({.memory = {{1024}}}, roomy_host(), false), Error);
  EXPECT_THROW(plan_limits({.disk = {{1024}}}, roomy_host(), false), Error);
}

TEST(Limits, TheHostsRootIsCountedByTheWatchdog) {
  EXPECT_EQ(mechanism_of(plan_limits({}, roomy_host(), false), "max_pids"), "RLIMIT_NPROC");
  EXPECT_TRUE(
      mechanism_of(plan_limits({}, roomy_host(), true), "max_pids").starts_with("watchdog"));
}

TEST(Limits, SystemdIsAskedOnlyWhenItMatters) {
  host::LimitFacts host = roomy_host();
  host.cgroup = host::CgroupOffer{host::CgroupOffer::Kind::Systemd, "/run/user/1/systemd/private"};
  EXPECT_FALSE(plan_limits({}, host, false).cgroup);
  EXPECT_TRUE(plan_limits({.memory = {{kGigabyte}}}, host, false).cgroup);
  EXPECT_TRUE(plan_limits({}, host, true).cgroup);
  host.cgroup = host::CgroupOffer{host::CgroupOffer::Kind::Ready, "/sys/fs/cgroup/mine"};
  EXPECT_EQ(mechanism_of(plan_limits({}, host, false), "memory"), "cgroup memory.max");
}

TEST(Limits, AmountsAreSpeltAsInAPolicy) {
  EXPECT_EQ(size_text(512), "512B");
  EXPECT_EQ(size_text(kGigabyte * 3 / 2), "1.5GB");
  EXPECT_EQ(time_text(std::chrono::milliseconds(150'500)), "2m30s500ms");
  EXPECT_EQ(time_text(std::chrono::hours(2)), "2h");
}

}  // namespace
}  // namespace corral::plan
