#include "sandbox/linux/init/limits/process_limits.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/error.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/test_switches.h"

namespace corral::sandbox {
namespace {

using Resource = decltype(RLIMIT_NOFILE);

rlimit current_rlimit(Resource resource) {
  rlimit limit{};
  check(getrlimit(resource, &limit), "read a resource limit");
  return limit;
}

// The hard limit goes down too, and only the host's root could raise it again.
void cap_rlimit(Resource resource, rlim_t most, std::string_view key) {
  most = std::min(most, current_rlimit(resource).rlim_max);
  const rlimit wanted{most, most};
  check(setrlimit(resource, &wanted), "set", key);
  if (current_rlimit(resource).rlim_max != most) throw Error(std::string(key) + " did not hold");
}

void set_soft_rlimit(Resource resource, rlim_t value) {
  rlimit limit = current_rlimit(resource);
  limit.rlim_cur = std::min(value, limit.rlim_max);
  check(setrlimit(resource, &limit), "set a resource limit");
}

// It starts from the CPU that the scheduler chose, so that runs side by side spread out.
void keep_to_cpus(int count) {
  cpu_set_t allowed;
  check(sched_getaffinity(0, sizeof allowed, &allowed), "read the CPU affinity");
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  const int first = std::max(sched_getcpu(), 0);
  for (int offset = 0; offset < CPU_SETSIZE && CPU_COUNT(&chosen) < count; ++offset) {
    const int cpu = (first + offset) % CPU_SETSIZE;
    if (CPU_ISSET(cpu, &allowed)) CPU_SET(cpu, &chosen);
  }
  check(sched_setaffinity(0, sizeof chosen, &chosen), "set cpus");
  check(sched_getaffinity(0, sizeof allowed, &allowed), "read the CPU affinity");
  if (CPU_COUNT(&allowed) > count) throw Error("cpus did not hold");
}

// If the host runs out of memory first, the kernel should pick the sandbox. No limit rests on this.
void volunteer_for_oom_killer() {
  const Fd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  if (score) write_all(score.get(), "1000");
}

}  // namespace

void make_room_for_processes(const plan::Limits& limits) {
  const auto& max_pids = limits.resources.max_pids;
  if (max_pids && max_pids->value > current_rlimit(RLIMIT_NPROC).rlim_cur / 2) {
    set_soft_rlimit(RLIMIT_NPROC, RLIM_INFINITY);
  }
}

void set_process_limits(const plan::Limits& limits, bool in_cgroup) {
  const policy::Resources& resources = limits.resources;
  volunteer_for_oom_killer();
  if (resources.cpus) {
    keep_to_cpus(static_cast<int>(std::min<std::uint32_t>(resources.cpus->value, CPU_SETSIZE)));
  }
  if (resources.max_pids) {
    // Init counts too. A cgroup gets to refuse first, because it keeps a record of that.
    cap_rlimit(RLIMIT_NPROC, rlim_t{resources.max_pids->value} + (in_cgroup ? 2 : 1), "max_pids");
  }
  if (resources.cpu) {
    // Stops a single process even if the watchdog gets no turn.
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(resources.cpu->value);
    cap_rlimit(RLIMIT_CPU, seconds.count() + 1, "cpu");
  }
  if (resources.max_fds) {
    cap_rlimit(RLIMIT_NOFILE, resources.max_fds->value, "max_fds");
  } else {
    set_soft_rlimit(RLIMIT_NOFILE, limits.inherited_max_fds);
  }
}

bool keep_core_dumps_from_host() {
  constexpr std::size_t kLongestPattern = 4096;
  const std::optional<std::string> pattern =
      read_file("/proc/sys/kernel/core_pattern", kLongestPattern);
  if (!pattern && errno != ENOENT && errno != EACCES) throw_errno("read kernel.core_pattern");
  if (!pattern.value_or("").starts_with('|') && !is_dropped("core-files")) return false;
  // For a pipe the kernel heeds no limit but this one, by which a handler avoids dumping into
  // itself.
  cap_rlimit(RLIMIT_CORE, 1, "the size of core dumps");
  return true;
}

}  // namespace corral::sandbox
