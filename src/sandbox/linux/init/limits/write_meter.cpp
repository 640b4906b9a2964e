// The kernel does not say who took a file system's space, so this weighs three kinds of evidence.
// The processes' I/O counters are quick to read, but name no file system. Their open files do, but
// are only a sample. A walk of the writable folders is slow, and finds what neither shows: new
// inodes, and space that `fallocate` took.

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <ctime>
#include <map>
#include <set>

#include "base/open_files.h"
#include "sandbox/linux/init/limits/meters.h"
#include "sandbox/linux/init/limits/space.h"
#include "sandbox/linux/init/limits/tree_walk.h"

namespace corral::sandbox {
namespace {

constexpr std::chrono::milliseconds kWalkSlice{1};
constexpr std::uint64_t kSmallestPreallocation = 64 << 10;
constexpr int kMostHolesInFile = 1024;

// Through the file that was looked at: a pipe or device that has taken its name must not be opened.
Fd reopen_regular(int folder, const char* name, int flags) {
  const Fd named =
      *name == '\0' ? duplicate(folder) : Fd(openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!named || fstat(named.get(), &status) < 0 || !S_ISREG(status.st_mode)) return {};
  return Fd(open(path_of_descriptor(named.get()).c_str(), flags | O_NONBLOCK | O_CLOEXEC));
}

// Space that was preallocated and never written counts as a hole. One that lies past the end of the
// file is the caller's to find.
template <typename Use>
void for_each_hole(const Fd& file, off_t size, Use use) {
  off_t data = 0;
  for (int count = 0; count < kMostHolesInFile && data < size; ++count) {
    const off_t hole = lseek(file.get(), data, SEEK_HOLE);
    if (hole < 0 || hole >= size) return;
    data = lseek(file.get(), hole, SEEK_DATA);
    if (data < 0 && errno != ENXIO) return;
    if (data < 0) data = size;
    use(hole, data - hole);
  }
}

std::uint64_t unwritten_bytes(int folder, const char* name, const struct statx& status) {
  if (allocated_bytes(status) < kSmallestPreallocation) return 0;
  std::uint64_t data = status.stx_size;
  if (const Fd file = reopen_regular(folder, name, O_RDONLY)) {
    for_each_hole(file, static_cast<off_t>(data), [&](off_t, off_t length) { data -= length; });
  }
  const std::uint64_t unwritten = excess(allocated_bytes(status), data);
  return unwritten < kSmallestPreallocation ? 0 : unwritten;
}

void release_unwritten(int folder, const char* name) {
  const Fd file = reopen_regular(folder, name, O_RDWR);
  struct stat status {};
  // The lease is granted only if nobody else has the file open, and then keeps them waiting.
  if (!file || fcntl(file.get(), F_SETLEASE, F_WRLCK) < 0 || fstat(file.get(), &status) < 0) return;
  for_each_hole(file, status.st_size, [&](off_t start, off_t length) {
    fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, length);
  });
  if (ftruncate(file.get(), status.st_size) < 0) return;  // this frees what lies past the end
  futimens(file.get(), std::array{status.st_atim, status.st_mtim}.data());
}

class LinuxWriteMeter final : public WriteMeter {
 public:
  LinuxWriteMeter(const Proc& proc, const Fd& reaped_io, std::vector<Fd> roots)
      : proc_(proc), reaped_io_(reaped_io), roots_(std::move(roots)) {
    for (const Fd& root : roots_) {
      struct statx status {};
      if (!look_at(root.get(), "", status)) throw_errno("look at a writable folder");
      device_ = identity_of(status).first;
      mount_ids_.insert(status.stx_mnt_id);
    }
  }

  void restart() override {
    start_ = file_time_now();
    counted_at_start_ = count();
    sampled_.clear();
    walk_.reset();
  }

  std::optional<bool> has_taken_over(const DiskAmount& allowed) override {
    const Counters now = count();
    if (now.cpu == counted_at_start_.cpu) return false;
    const std::uint64_t written = written_since_start(now);
    if (sample_open_files() > allowed.bytes) return true;
    if (written > allowed.bytes && !sampled_.empty()) return true;

    if (!walk_) begin_walk();
    const auto pause_at = std::chrono::steady_clock::now() + kWalkSlice;
    const bool has_hidden_writer = !reaped_io_ || now.hidden_cpu != counted_at_start_.hidden_cpu;
    const std::uint64_t most = most_taken(now);
    while (walk_->step()) {
      // Data that the run's counters do not account for is another program's.
      const std::uint64_t data =
          has_hidden_writer ? found_.data_since_launch : std::min(found_.data, most);
      if (found_.other_bytes + data > allowed.bytes) return true;
      if (found_.files > allowed.files || walk_->sum().incomplete) return true;
      if (std::chrono::steady_clock::now() > pause_at) return std::nullopt;
    }
    walk_.reset();
    return false;
  }

  void release_preallocated(const std::function<bool()>& is_needed) override {
    bool goes_on = true;
    TreeWalk walk(numbers_of(roots_), TreeWalk::Mounts::EnterWritable, {}, start_,
                  [&](int folder, const char* name, const struct statx& file) {
                    if (!may_be_runs(file) || unwritten_bytes(folder, name, file) == 0) return;
                    release_unwritten(folder, name);
                    goes_on = is_needed();
                  });
    while (goes_on && walk.step()) continue;
  }

 private:
  // Of the living processes and all that were reaped.
  struct Counters {
    std::uint64_t cpu = 0;       // only to tell whether any has run
    std::uint64_t to_disks = 0;  // bytes
    std::uint64_t to_anything = 0;
    std::uint64_t write_calls = 0;
    std::uint64_t hidden_cpu = 0;  // of those whose writes, or whose children's, go uncounted
  };

  struct Sample {
    std::uint64_t first = 0;  // bytes
    std::uint64_t last = 0;
  };

  // Among millions of a run's files, the latest would be found too late. So files count from the
  // launch.
  struct Found {
    std::uint64_t data_since_launch = 0;
    std::uint64_t data = 0;
    std::uint64_t other_bytes = 0;  // preallocated, or in folders and links
    std::uint64_t files = 0;
  };

  [[nodiscard]] Counters count() const {
    Counters sum{.cpu = cpu_microseconds(reaped_usage())};
    const auto add = [&](const std::string& io) {
      sum.to_disks += keyed_number(io, "write_bytes:");
      sum.to_anything += keyed_number(io, "wchar:");
      sum.write_calls += keyed_number(io, "syscw:");
    };
    if (reaped_io_) add(reread(reaped_io_));
    for (const pid_t process : proc_.processes()) {
      const std::string io = proc_.read(process, "io");
      add(io);
      clockid_t clock = 0;
      timespec time{};
      if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) < 0) continue;
      const std::uint64_t cpu = time.tv_sec * 1'000'000'000 + time.tv_nsec;
      sum.cpu += cpu;
      if (io.empty() ? is_running(process) : ignores_children(process)) sum.hidden_cpu += cpu;
    }
    return sum;
  }

  // The counters of one that is not dumpable cannot be read, nor those of one that has ended.
  [[nodiscard]] bool is_running(pid_t process) const {
    return keyed_number(proc_.read(process, "statm"), "") > 0 || proc_.thread_count(process) > 1;
  }

  // Then their counters are dropped when they end.
  [[nodiscard]] bool ignores_children(pid_t process) const {
    constexpr std::string_view kKey = "\nSigIgn:";
    const std::string status = proc_.read(process, "status");
    const std::size_t at = status.find(kKey);
    return at != std::string::npos &&
           (leading_number(status.substr(at + kKey.size()), 16) >> (SIGCHLD - 1) & 1) != 0;
  }

  // A file system in memory, which may also be an overlay's upper one, has no disk to count for.
  [[nodiscard]] bool may_be_memory() const {
    struct statfs system {};
    return fstatfs(roots_.front().get(), &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC);
  }

  [[nodiscard]] std::uint64_t written_since_start(const Counters& now) const {
    return std::max(excess(now.to_disks, counted_at_start_.to_disks),
                    may_be_memory() ? excess(now.to_anything, counted_at_start_.to_anything) : 0);
  }

  // In memory, a write of one byte can take a page that no counter shows.
  [[nodiscard]] std::uint64_t most_taken(const Counters& now) const {
    const std::uint64_t calls = excess(now.write_calls, counted_at_start_.write_calls);
    return written_since_start(now) + (may_be_memory() ? calls * getpagesize() : 0);
  }

  // An overlay or a subvolume gives its files a device of their own.
  [[nodiscard]] bool lies_here(const struct statx& file) const {
    return identity_of(file).first == device_ || mount_ids_.contains(file.stx_mnt_id);
  }

  [[nodiscard]] bool may_be_runs(const struct statx& file) const {
    return lies_here(file) && file.stx_uid == user_;
  }

  // Returns how much the files that were ever seen open have grown.
  std::uint64_t sample_open_files() {
    for (const pid_t process : proc_.processes()) {
      for (const struct statx& file : proc_.written_files(process)) {
        if (!lies_here(file)) continue;
        const std::uint64_t bytes = allocated_bytes(file);
        const Sample first{is_born_since(file, start_) ? 0 : bytes};
        sampled_.try_emplace(identity_of(file), first).first->second.last = bytes;
      }
    }
    std::uint64_t growth = 0;
    for (const auto& [identity, sample] : sampled_) growth += excess(sample.last, sample.first);
    return growth;
  }

  void begin_walk() {
    found_ = {};
    const auto note = [this](int folder, const char* name, const struct statx& file) {
      if (may_be_runs(file)) note_change(folder, name, file);
    };
    walk_.emplace(numbers_of(roots_), TreeWalk::Mounts::EnterWritable, std::set<FileIdentity>(),
                  launch_, note);
  }

  void note_change(int folder, const char* name, const struct statx& file) {
    // Without birth times, a file that was touched may be a new one.
    const bool has_no_birth = (file.stx_mask & STATX_BTIME) == 0;
    if (has_no_birth || is_born_since(file, launch_)) ++found_.files;
    found_.data_since_launch += allocated_bytes(file);
    if (!is_touched_since(file, start_)) return;
    if (S_ISREG(file.stx_mode)) {
      found_.data += allocated_bytes(file);
      found_.other_bytes += unwritten_bytes(folder, name, file);
    } else if (has_no_birth || is_born_since(file, start_)) {
      found_.other_bytes += allocated_bytes(file);
    }
  }

  const Proc& proc_;
  const Fd& reaped_io_;
  std::vector<Fd> roots_;
  dev_t device_ = 0;
  std::set<std::uint64_t> mount_ids_;
  uid_t user_ = geteuid();
  timespec launch_ = file_time_now();
  timespec start_ = launch_;
  Counters counted_at_start_;
  std::map<FileIdentity, Sample> sampled_;
  std::optional<TreeWalk> walk_;
  Found found_;
};

}  // namespace

std::unique_ptr<WriteMeter> make_write_meter(const Proc& proc, const Fd& reaped_io,
                                             std::vector<Fd> roots) {
  return std::make_unique<LinuxWriteMeter>(proc, reaped_io, std::move(roots));
}

}  // namespace corral::sandbox
