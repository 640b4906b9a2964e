#include "host/diagnosis.h"

#include <grp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/macos/sandbox_calls.h"
#include "host/find_locations.h"
#include "host/macos/sysctl.h"

namespace corral::host {
namespace {

using Status = Finding::Status;

constexpr int kOldestMacos = 13;

Finding diagnose_version() {
  const std::string version = sysctl_text("kern.osproductversion");
  int major = 0;
  std::from_chars(version.data(), version.data() + version.size(), major);
  if (major >= kOldestMacos) return {.check = "kernel", .detail = "macOS " + version};
  return {"kernel",
          Status::Problem,
          "macOS " + version + " is older than 13, which corral needs",
          "old-kernel",
          {{"update it", "System Settings, Software Update"}}};
}

Finding diagnose_seatbelt() {
  if (geteuid() == 0) {
    return {"seatbelt",
            Status::Problem,
            "corral does not run as root on macOS",
            "root",
            {{"fix", "run it without sudo"}}};
  }
  if (sandbox_check(getpid(), nullptr, 0) > 0) {
    return {"seatbelt",
            Status::Problem,
            "this is a Seatbelt sandbox already, and they do not nest",
            "nested",
            {{"fix", "start corral from a terminal outside it"}}};
  }
  return {"seatbelt",
          Status::Note,
          "this back end was written and checked without a Mac",
          "untried",
          {{"test it on this one", "corral verify"}}};
}

Finding diagnose_system_log() {
  std::array<gid_t, NGROUPS_MAX> groups{};
  const int count = std::max(getgroups(groups.size(), groups.data()), 0);
  const group* admin = getgrnam("admin");
  if (admin != nullptr && std::count(groups.begin(), groups.begin() + count, admin->gr_gid) > 0) {
    return {.check = "denials", .detail = "they are read from the system log"};
  }
  return {"denials",
          Status::Note,
          "only an administrator may read the system log, so records will lack Seatbelt's denials",
          "not-admin",
          {{"as an administrator", "log stream --predicate 'sender == \"Sandbox\"'"}}};
}

Finding diagnose_gateway() {
  const std::string gateway = find_locations().gateway;
  if (access(gateway.c_str(), X_OK) == 0) return {.check = "gateway", .detail = gateway};
  return {"gateway",
          Status::Problem,
          gateway + " is missing, so no network can be allowed",
          "no-gateway",
          {{"install it again", "brew reinstall corral"}}};
}

}  // namespace

std::vector<Finding> examine_host() {
  return {diagnose_version(), diagnose_seatbelt(), diagnose_system_log(), diagnose_gateway()};
}

std::string apparmor_profile(const std::string& /*program*/) {
  throw Error("AppArmor is a part of Linux, and macOS needs no such profile");
}

}  // namespace corral::host
