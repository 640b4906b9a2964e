#pragma once

// The sandbox's processes, as init sees them in /proc. Any of them may end at any moment, so what
// cannot be read is empty.

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace corral::sandbox {

// The number that the text starts with, after any blanks; else 0.
std::uint64_t leading_number(std::string_view text, int base = 10);

// The number after `key`, on the first line that starts with it; else 0.
std::uint64_t keyed_number(std::string_view text, std::string_view key);

// From /proc/PID/stat, in clock ticks.
struct ProcessTimes {
  std::uint64_t own = 0;
  std::uint64_t children = 0;  // those that it has reaped
  std::uint64_t started = 0;

  static std::optional<ProcessTimes> parse(std::string_view stat);
};

// A line of /proc/PID/maps that has a name.
struct NamedMapping {
  dev_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t reach = 0;  // where it ends in its file
  bool is_system_v = false;

  static std::optional<NamedMapping> parse(std::string_view line);
};

// The present content of an open file of /proc or a cgroup, up to a page of it.
std::string reread(const Fd& file);

// What the processes that init has reaped used, with all that they had reaped.
rusage reaped_usage();
std::uint64_t cpu_microseconds(const rusage& usage);

class Proc {
 public:
  Proc();

  [[nodiscard]] Fd open(const char* name) const;

  // All but init, the newest first.
  [[nodiscard]] std::vector<pid_t> processes() const;

  [[nodiscard]] std::string read(pid_t task, std::string_view name) const;
  [[nodiscard]] std::uint64_t thread_count(pid_t process) const;

  // Another thread than the first, which shows no memory or files once it has ended.
  [[nodiscard]] pid_t other_thread(pid_t process) const;

  [[nodiscard]] bool has_descriptor(pid_t task, std::uint64_t number) const;

  // The open regular files that have no name: memfds and deleted files.
  [[nodiscard]] std::vector<struct statx> nameless_files(pid_t task) const;

  // The regular files that it has open for writing.
  [[nodiscard]] std::vector<struct statx> written_files(pid_t process) const;

 private:
  [[nodiscard]] std::vector<int> numbers_in(const std::string& folder) const;
  void borrow_descriptors(pid_t task, const std::function<void(int copy)>& use) const;

  Fd root_;
};

// Hands out each process once, for a measurement that takes one at a step.
class Round {
 public:
  explicit Round(const Proc& proc) : proc_(proc) {}

  // Nothing at the end of a round. The call after that starts another.
  std::optional<pid_t> next();

 private:
  const Proc& proc_;
  std::vector<pid_t> left_;
  bool under_way_ = false;
};

inline std::uint64_t allocated_bytes(const struct statx& file) {
  return file.stx_blocks * 512;
}

}  // namespace corral::sandbox
