#include "host/limit_facts.h"

#include <linux/magic.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/text.h"
#include "host/kernel_tables.h"

namespace corral::host {
namespace {

constexpr const char* kCgroupRoot = "/sys/fs/cgroup";

std::string cgroup_value(const std::string& folder, std::string_view name) {
  return std::string(trim(read_file(join_path(folder, name), 4096).value_or("")));
}

// Nothing for "max", or where the controller is off.
std::optional<std::uint64_t> cgroup_cap(const std::string& folder, std::string_view name) {
  return number_at_start<std::uint64_t>(cgroup_value(folder, name));
}

// This process's cgroup and those above it, nearest first. None without a pure cgroup v2.
std::vector<std::string> cgroup_lineage() {
  struct statfs system {};
  if (statfs(kCgroupRoot, &system) < 0 || system.f_type != CGROUP2_SUPER_MAGIC) return {};
  const std::string own = own_cgroup();
  if (own.empty()) return {};
  std::vector<std::string> lineage;
  for (std::string folder = normalise(kCgroupRoot + own); is_within(folder, kCgroupRoot);
       folder = std::string(parent_of(folder))) {
    lineage.push_back(folder);
  }
  return lineage;
}

bool lists_controllers(const std::string& folder, std::string_view name) {
  const std::string text = cgroup_value(folder, name);
  const std::vector<std::string_view> names = split(text, ' ');
  return std::ranges::count(names, "memory") > 0 && std::ranges::count(names, "pids") > 0;
}

// Root can write every cgroup, but under systemd only the marked ones are meant for it.
bool is_delegated(const std::string& folder) {
  if (access(folder.c_str(), W_OK) < 0) return false;
  if (access(join_path(folder, "cgroup.procs").c_str(), W_OK) < 0) return false;
  if (geteuid() != 0 || access("/run/systemd/system", F_OK) < 0) return true;
  return getxattr(folder.c_str(), "trusted.delegate", nullptr, 0) > 0 ||
         getxattr(folder.c_str(), "user.delegate", nullptr, 0) > 0;
}

// A command that left such a cgroup would escape a limit that someone put on corral.
bool sets_limits(const std::string& folder) {
  return cgroup_cap(folder, "memory.max") || cgroup_cap(folder, "memory.high") ||
         cgroup_cap(folder, "cpu.max") || !cgroup_value(folder, "cpuset.cpus").empty() ||
         !cgroup_value(folder, "io.max").empty();
}

std::optional<CgroupOffer> offer_from_ancestor(const std::vector<std::string>& lineage) {
  for (const std::string& folder : lineage) {
    if (!is_delegated(folder)) break;
    if (lists_controllers(folder, "cgroup.subtree_control")) {
      return CgroupOffer{CgroupOffer::Kind::Ready, folder};
    }
    if (sets_limits(folder)) break;
  }
  return {};
}

// But for corral's own helpers, which are its children.
bool is_alone_in(const std::string& cgroup) {
  const std::string own = std::to_string(getpid());
  const std::string processes = cgroup_value(cgroup, "cgroup.procs");
  const auto is_own = [&](std::string_view process) {
    const std::string status = cgroup_value(join_path("/proc", process), "status");
    return process == own || status.find("\nPPid:\t" + own + "\n") != std::string::npos;
  };
  return !processes.empty() && std::ranges::all_of(split(processes, '\n'), is_own);
}

std::optional<CgroupOffer> offer_from_own_unit(const std::string& own) {
  if ((own.ends_with(".scope") || own.ends_with(".service")) && is_delegated(own) &&
      lists_controllers(own, "cgroup.controllers") && is_alone_in(own)) {
    return CgroupOffer{CgroupOffer::Kind::Own, own};
  }
  return {};
}

// Only for a login session: a service's processes have to stay in their service.
std::optional<CgroupOffer> offer_from_systemd(const std::vector<std::string>& lineage) {
  if (!lineage.front().ends_with(".scope")) return {};
  const std::string id = std::to_string(geteuid());
  const bool root = geteuid() == 0;
  const std::string manager =
      root ? kCgroupRoot
           : std::string(kCgroupRoot) + "/user.slice/user-" + id + ".slice/user@" + id + ".service";
  const std::string socket = root ? "/run/systemd/private" : "/run/user/" + id + "/systemd/private";
  if (access(socket.c_str(), W_OK) < 0 || !lists_controllers(manager, "cgroup.controllers")) {
    return {};
  }
  for (const std::string& folder : lineage) {
    if (!is_within(manager, folder) && sets_limits(folder)) return {};
  }
  return CgroupOffer{CgroupOffer::Kind::Systemd, socket};
}

std::optional<CgroupOffer> find_cgroup_offer(const std::vector<std::string>& lineage) {
  if (lineage.empty()) return {};
  if (auto offer = offer_from_ancestor(lineage)) return offer;
  if (auto offer = offer_from_own_unit(lineage.front())) return offer;
  return offer_from_systemd(lineage);
}

std::uint32_t usable_cpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) < 0) return get_nprocs();
  return CPU_COUNT(&allowed);
}

}  // namespace

LimitFacts find_limit_facts() {
  struct sysinfo system {};
  rlimit fds{};
  rlimit pids{};
  check(sysinfo(&system), "find the size of memory");
  check(getrlimit(RLIMIT_NOFILE, &fds), "read the limit on descriptors");
  check(getrlimit(RLIMIT_NPROC, &pids), "read the limit on processes");
  const std::vector<std::string> lineage = cgroup_lineage();
  LimitFacts facts{.physical_memory = std::uint64_t{system.totalram} * system.mem_unit,
                   .cpus = usable_cpus(),
                   .soft_max_fds = fds.rlim_cur,
                   .hard_max_fds = fds.rlim_max,
                   .shared_max_pids = pids.rlim_cur,
                   .hard_max_pids = pids.rlim_max,
                   .cgroup = find_cgroup_offer(lineage)};
  for (const std::string& folder : lineage) {
    facts.physical_memory =
        std::min(facts.physical_memory, cgroup_cap(folder, "memory.max").value_or(UINT64_MAX));
    facts.shared_max_pids =
        std::min(facts.shared_max_pids, cgroup_cap(folder, "pids.max").value_or(UINT64_MAX));
  }
  return facts;
}

}  // namespace corral::host
