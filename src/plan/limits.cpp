#include "plan/limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace corral::plan {
namespace {

constexpr std::uint64_t kMegabyte = 1 << 20;
constexpr std::uint64_t kDefaultMaxPids = 4096;
// The smallest values with which a command starts at all.
constexpr std::uint64_t kFewestFds = 8;
constexpr std::uint64_t kLeastMemory = 4 * kMegabyte;
constexpr std::uint64_t kLeastDisk = kMegabyte;
// An empty file takes no space on a tmpfs, but it does take the kernel's memory.
constexpr std::uint64_t kBytesPerTemporaryFile = 8192;
constexpr std::uint64_t kFewestTemporaryFiles = 16384;

constexpr const char* kReserveMechanism = "watchdog on each writable file system";

std::uint64_t whole_megabytes(std::uint64_t bytes) {
  return bytes / kMegabyte * kMegabyte;
}

void refuse_above(const std::optional<policy::Setting<std::uint32_t>>& asked, std::uint64_t most,
                  std::string_view key, std::string_view flag, std::string_view host_name) {
  if (!asked || asked->value <= most) return;
  throw Error(fmt::format("{}: {} is {}, but this host allows at most {}", asked->origin.text(),
                          key, asked->value, most),
              {{"ask for less", fmt::format("{} {}", flag, most)},
               {"or raise the host's limit",
                fmt::format("\"hard {}\" in /etc/security/limits.conf", host_name)}});
}

template <typename Value>
void refuse_below(const std::optional<policy::Setting<Value>>& asked, std::uint64_t least,
                  std::string_view key, std::string_view flag, const std::string& least_text) {
  if (!asked || asked->value >= least) return;
  throw Error(fmt::format("{}: {} is too low for any command to start", asked->origin.text(), key),
              {{"ask for at least", fmt::format("{} {}", flag, least_text)}});
}

void refuse_impossible(const policy::Resources& asked, const host::LimitFacts& host) {
  refuse_above(asked.max_fds, host.hard_max_fds, "max_fds", "--max-fds", "nofile");
  // Init takes one of the host's allowance.
  refuse_above(asked.max_pids, host.hard_max_pids - 1, "max_pids", "--max-pids", "nproc");
  refuse_below(asked.max_fds, kFewestFds, "max_fds", "--max-fds", std::to_string(kFewestFds));
  refuse_below(asked.memory, kLeastMemory, "memory", "--memory", size_text(kLeastMemory));
  refuse_below(asked.disk, kLeastDisk, "disk", "--disk", size_text(kLeastDisk));
}

// Moving corral itself takes longer than the rest of a launch, so the defaults do without.
bool worth_using(const host::CgroupOffer& offer, const policy::Resources& asked,
                 bool escapes_rlimit) {
  return offer.kind == host::CgroupOffer::Kind::Ready || asked.memory || asked.cpu ||
         escapes_rlimit;
}

std::string cgroup_mechanism(const host::CgroupOffer& offer, std::string_view file) {
  const bool scope = offer.kind == host::CgroupOffer::Kind::Systemd;
  return fmt::format("cgroup {}{}", file, scope ? ", in a systemd scope" : "");
}

std::string memory_mechanism(const Limits& limits) {
  if (limits.cgroup) return cgroup_mechanism(*limits.cgroup, "memory.max");
  return "watchdog (can overshoot briefly; misses some kernel buffers)";
}

std::string cpu_mechanism(const Limits& limits) {
  if (limits.cgroup) return "watchdog on " + cgroup_mechanism(*limits.cgroup, "cpu.stat");
  return "watchdog (without perf events, misses brief children that nobody waits for)";
}

std::string pids_mechanism(const Limits& limits) {
  if (limits.cgroup) return cgroup_mechanism(*limits.cgroup, "pids.max");
  return limits.kernel_counts_processes ? "RLIMIT_NPROC" : "watchdog (can overshoot briefly)";
}

}  // namespace

Limits plan_limits(const policy::Resources& asked, const host::LimitFacts& host,
                   bool escapes_rlimit) {
  refuse_impossible(asked, host);
  Limits limits;
  limits.resources = asked;
  if (!asked.memory) limits.resources.memory = {whole_megabytes(host.physical_memory / 4 * 3), {}};
  if (!asked.max_pids) {
    // A fork bomb must leave the user enough processes to stop it with.
    const auto count = std::clamp<std::uint64_t>(host.shared_max_pids / 2, 1, kDefaultMaxPids);
    limits.resources.max_pids = {static_cast<std::uint32_t>(count), {}};
  }
  limits.temporary_bytes =
      asked.disk ? asked.disk->value : whole_megabytes(host.physical_memory / 2);
  limits.temporary_files =
      std::max(limits.temporary_bytes / kBytesPerTemporaryFile, kFewestTemporaryFiles);
  limits.inherited_max_fds = host.soft_max_fds;
  limits.kernel_counts_processes = !escapes_rlimit;
  if (host.cgroup && worth_using(*host.cgroup, asked, escapes_rlimit)) {
    limits.cgroup = host.cgroup;
  }
  return limits;
}

std::vector<LimitRow> describe(const Limits& limits) {
  std::vector<LimitRow> rows;
  const auto add = [&rows](const char* key, const auto& setting, auto text, std::string mechanism) {
    if (setting) rows.push_back({key, text(setting->value), setting->origin, std::move(mechanism)});
  };
  const auto count_text = [](std::uint32_t count) { return std::to_string(count); };
  const policy::Resources& resources = limits.resources;
  add("memory", resources.memory, size_text, memory_mechanism(limits));
  add("cpu", resources.cpu, time_text, cpu_mechanism(limits));
  add("cpus", resources.cpus, count_text, "CPU affinity, held by seccomp");
  add("max_pids", resources.max_pids, count_text, pids_mechanism(limits));
  add("max_fds", resources.max_fds, count_text, "RLIMIT_NOFILE, in each process");
  add("disk", resources.disk, size_text, "watchdog (can overshoot briefly)");
  if (resources.disk_reserve) {
    add("disk_reserve", resources.disk_reserve, size_text,
        resources.disk_reserve->value == 0 ? "none is kept" : kReserveMechanism);
  } else {
    rows.push_back({"disk_reserve",
                    fmt::format("{}%, up to {}", 100 / policy::kReservedFraction,
                                size_text(policy::kMostReservedBytes)),
                    {},
                    kReserveMechanism});
  }
  add("timeout", resources.timeout, time_text, "timer in init");
  rows.push_back({"temporary", size_text(limits.temporary_bytes),
                  resources.disk ? resources.disk->origin : policy::Origin{}, "tmpfs size"});
  return rows;
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array<std::string_view, 5> kUnits = {"B", "KB", "MB", "GB", "TB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  std::string number = fmt::format("{:.1f}", amount);
  if (number.ends_with(".0")) number.resize(number.size() - 2);
  return number.append(kUnits[unit]);
}

std::string time_text(std::chrono::milliseconds time) {
  constexpr std::array<std::pair<std::int64_t, std::string_view>, 4> kUnits = {
      {{3'600'000, "h"}, {60'000, "m"}, {1000, "s"}, {1, "ms"}}};
  std::string text;
  std::int64_t left = time.count();
  for (const auto& [length, name] : kUnits) {
    if (left >= length) text += fmt::format("{}{}", left / length, name);
    left %= length;
  }
  return text.empty() ? "0s" : text;
}

}  // namespace corral::plan
