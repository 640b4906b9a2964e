#include "host/platform.h"

#include <mach-o/dyld.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/path.h"
#include "base/resolve.h"
#include "host/limit_facts.h"
#include "host/macos/sysctl.h"

namespace corral::host {

Platform native_platform() {
  return Platform::Macos;
}

std::string own_program_as_invoked() {
  std::array<char, PATH_MAX> path{};
  auto size = static_cast<std::uint32_t>(path.size());
  if (_NSGetExecutablePath(path.data(), &size) != 0) throw Error("corral's own path is too long");
  return path.data();
}

std::string own_program() {
  std::array<char, PATH_MAX> path{};
  const std::string invoked = own_program_as_invoked();
  if (realpath(invoked.c_str(), path.data()) == nullptr) throw_errno("find", invoked);
  return spelling_on_disk(path.data());
}

LimitFacts find_limit_facts() {
  rlimit files{};
  rlimit processes{};
  check(getrlimit(RLIMIT_NOFILE, &files), "read the descriptor limit");
  check(getrlimit(RLIMIT_NPROC, &processes), "read the process limit");
  return {.physical_memory = sysctl_number("hw.memsize"),
          .cpus = static_cast<std::uint32_t>(sysctl_number("hw.activecpu")),
          .soft_max_fds = files.rlim_cur,
          .hard_max_fds = std::min(files.rlim_max, sysctl_number("kern.maxfilesperproc")),
          // The watchdog counts threads as well, of which the system allows more.
          .shared_max_pids = std::max(processes.rlim_cur, sysctl_number("kern.num_threads")),
          .hard_max_pids = std::max(processes.rlim_max, sysctl_number("kern.num_threads"))};
}

// The rest is about Linux's locks. The base profile has the devices, and the plan refuses --gpu.
KernelFacts find_kernel_facts() {
  return {};
}

bool can_map_owners(const std::vector<std::string>& /*paths*/) {
  return false;
}

void find_basic_devices(std::vector<KnownPath>& /*known*/) {}

bool find_gpus(std::vector<KnownPath>& /*known*/) {
  return true;
}

void find_root_only(std::vector<KnownPath>& /*known*/) {}

}  // namespace corral::host
