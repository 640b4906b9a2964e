// Counts the memory that the kernel cannot take back while the sandbox runs: anonymous and shared
// pages, in RAM or in swap, page tables, and what is queued on Unix sockets. Cached files are left
// out.

#include <linux/kcmp.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "sandbox/linux/init/limits/memory_tally.h"
#include "sandbox/linux/init/limits/meters.h"
#include "sandbox/linux/init/limits/socket_queues.h"
#include "sandbox/linux/init/limits/space.h"

namespace corral::sandbox {
namespace {

constexpr std::uint64_t kKilobyte = 1024;
constexpr std::uint64_t kBytesPerInode = 1024;
constexpr int kMostRestarts = 8;

std::uint64_t host_shared_memory() {
  struct sysinfo host {};
  sysinfo(&host);
  return (std::uint64_t{host.sharedram} + host.totalswap - host.freeswap) * host.mem_unit;
}

std::uint64_t system_v_bytes() {
  shm_info segments{};
  if (shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&segments)) < 0) return 0;
  return (segments.shm_rss + segments.shm_swp) * getpagesize();
}

// Where the kernel keeps memfds and shared anonymous mappings.
dev_t find_anonymous_device() {
  const Fd file(memfd_create("", MFD_CLOEXEC));
  struct stat status {};
  return file && fstat(file.get(), &status) == 0 ? status.st_dev : 0;
}

// Between vfork and exec, a child shows all of its parent's memory as its own.
bool borrows_memory(const ProcessMemory& process) {
  return syscall(SYS_kcmp, process.task, process.parent, KCMP_VM, 0, 0) == 0;
}

class MemoryMeter final : public Meter {
 public:
  MemoryMeter(const Proc& proc, const Fd& temporary, std::uint64_t limit, bool has_engine)
      : proc_(proc), round_(proc), temporary_(temporary), limit_(limit), has_engine_(has_engine) {}

  std::uint64_t hint() override {
    if (!host_) host_ = proc_.open("meminfo");
    const std::string text = reread(host_);
    const auto size = [&text](std::string_view key) { return keyed_number(text, key) * kKilobyte; };
    return size("AnonPages:") + size("Shmem:") + size("PageTables:") +
           excess(size("SwapTotal:"), size("SwapFree:"));
  }

  // Each stage is dearer than the one before, and is taken only if it can change the verdict.
  std::optional<std::uint64_t> step() override {
    switch (stage_) {
      case Stage::Resident:
        return step_resident();
      case Stage::Shared:
        return step_shared();
      case Stage::Proportional:
        break;
    }
    return step_proportional();
  }

 private:
  enum class Stage : std::uint8_t { Resident, Shared, Proportional };

  std::optional<std::uint64_t> step_resident() {
    if (const std::optional<pid_t> process = round_.next()) {
      add_process(*process);
      return std::nullopt;
    }
    last_seen_.clear();
    for (const ProcessMemory& process : tally_.processes) last_seen_[process.task] = process;
    hint_when_counted_ = hint();
    const Space files = taken_space(temporary_);
    tally_.named = files.bytes + files.files * kBytesPerInode + system_v_bytes();
    tally_.queued = unix_socket_bytes();
    const std::uint64_t host_shared = host_shared_memory();
    least_host_shared_ = std::min(least_host_shared_, host_shared);
    tally_.host_growth = host_shared - least_host_shared_;
    if (has_engine_) tally_.named = std::max(tally_.named, tally_.host_growth + pinned_growth());
    if (tally_.at_least() > limit_) return finish(std::max(tally_.total(), tally_.at_least()));
    const std::uint64_t most_unseen = excess(host_shared, tally_.named);
    const bool settled = most_unseen <= limit_ / 64 && tally_.total() + most_unseen <= limit_;
    return settled ? finish(tally_.total()) : enter(Stage::Shared);
  }

  // As of a ramfs.
  std::uint64_t pinned_growth() {
    const std::string text = reread(host_);
    const std::uint64_t pinned =
        excess(keyed_number(text, "Unevictable:"), keyed_number(text, "Mlocked:")) * kKilobyte;
    least_pinned_ = std::min(least_pinned_, pinned);
    return pinned - least_pinned_;
  }

  std::optional<std::uint64_t> step_shared() {
    if (next_ == tally_.processes.size()) {
      return tally_.total() <= limit_ ? finish(tally_.total()) : enter(Stage::Proportional);
    }
    if (!anonymous_device_) anonymous_device_ = find_anonymous_device();
    add_shared_objects(tally_.processes[next_++].task, *anonymous_device_);
    return std::nullopt;
  }

  std::optional<std::uint64_t> step_proportional() {
    // Many busy processes leave init little CPU. Their growth then settles it sooner than this
    // does.
    if (restarts_ < kMostRestarts && hint() > hint_when_counted_ + limit_ / 16) {
      ++restarts_;
      return start_again();
    }
    if (next_ < tally_.processes.size()) {
      take_own_share(tally_.processes[next_++]);
      return std::nullopt;
    }
    // Shares shift when a process ends during the count, so it takes two counts to end a run.
    if (tally_.total() <= limit_ || doubting_) return finish(tally_.total());
    doubting_ = true;
    return start_again();
  }

  std::optional<std::uint64_t> start_again() {
    tally_ = {};
    return enter(Stage::Resident);
  }

  std::optional<std::uint64_t> enter(Stage stage) {
    stage_ = stage;
    next_ = 0;
    return std::nullopt;
  }

  std::optional<std::uint64_t> finish(std::uint64_t total) {
    stage_ = Stage::Resident;
    tally_ = {};
    doubting_ = false;
    restarts_ = 0;
    return total;
  }

  void add_process(pid_t task) {
    std::string text = proc_.read(task, "status");
    if (keyed_number(text, "VmSize:") == 0 && keyed_number(text, "Threads:") > 1) {
      task = proc_.other_thread(task);
      text = proc_.read(task, "status");
    }
    const auto size = [&text](std::string_view key) { return keyed_number(text, key) * kKilobyte; };
    ProcessMemory process{.task = task,
                          .parent = static_cast<pid_t>(keyed_number(text, "PPid:")),
                          .tables = size("VmPTE:"),
                          .anonymous = size("RssAnon:") + size("VmSwap:") + size("HugetlbPages:"),
                          .shared = size("RssShmem:")};
    if (borrows_memory(process)) return;
    const auto before = last_seen_.find(task);
    if (before != last_seen_.end() && before->second.parent == process.parent) {
      process.gained = excess(before->second.gained + process.anonymous, before->second.anonymous);
    }
    tally_.processes.push_back(process);
  }

  void add_shared_objects(pid_t task, dev_t device) {
    for (const struct statx& file : proc_.nameless_files(task)) {
      if (makedev(file.stx_dev_major, file.stx_dev_minor) != device) continue;
      tally_.open[file.stx_ino] = allocated_bytes(file);
    }
    const std::string maps = proc_.read(task, "maps");
    for (const std::string_view line : split(maps, '\n')) {
      if (line.ends_with(" (deleted)") || line.ends_with(']')) add_mapping(line, device);
    }
  }

  void add_mapping(std::string_view line, dev_t device) {
    const std::optional<NamedMapping> mapping = NamedMapping::parse(line);
    if (!mapping || mapping->is_system_v || mapping->device != device) return;
    std::uint64_t& extent = tally_.mappings[mapping->inode];
    // The offset is the command's to choose, so it is kept from overflowing the sum.
    extent = std::max(extent, std::min(mapping->reach, limit_ + 1));
  }

  void take_own_share(ProcessMemory& process) const {
    const std::string text = proc_.read(process.task, "smaps_rollup");
    if (text.empty()) {
      // It has ended, or it runs a program that it may not read and then counts in full.
      if (keyed_number(proc_.read(process.task, "status"), "VmSize:") == 0) process = {};
      return;
    }
    const auto size = [&text](std::string_view key) { return keyed_number(text, key) * kKilobyte; };
    process.anonymous = size("Pss_Anon:") + size("SwapPss:") + size("Private_Hugetlb:");
    process.shared = size("Pss_Shmem:");
  }

  const Proc& proc_;
  Round round_;
  const Fd& temporary_;
  std::uint64_t limit_;
  bool has_engine_;
  Fd host_;
  std::uint64_t least_pinned_ = UINT64_MAX;
  std::uint64_t least_host_shared_ = host_shared_memory();
  std::optional<dev_t> anonymous_device_;

  Stage stage_ = Stage::Resident;
  std::size_t next_ = 0;
  bool doubting_ = false;
  int restarts_ = 0;
  std::uint64_t hint_when_counted_ = 0;
  MemoryTally tally_;
  std::map<pid_t, ProcessMemory> last_seen_;
};

}  // namespace

std::unique_ptr<Meter> make_memory_meter(const Proc& proc, const Fd& temporary, std::uint64_t limit,
                                         bool has_engine) {
  return std::make_unique<MemoryMeter>(proc, temporary, limit, has_engine);
}

}  // namespace corral::sandbox
