// The files of /proc and of cgroups. A command chooses the names in them, and its own memory.

#include "sandbox/linux/init/limits/proc.h"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "host/kernel_tables.h"
#include "parts.h"
#include "terminal/linux/pty_pollers.h"

namespace corral::fuzz {
namespace {

std::string as_kernel_writes(std::string_view name, std::string_view escaped) {
  std::string text;
  for (const char letter : name) {
    text += contains(escaped, {&letter, 1}) ? fmt::format("\\{:03o}", int{letter})
                                            : std::string(1, letter);
  }
  return text;
}

// The kernel's honest text about a process, a file and a mount with this name.
bool check_names_in_proc(std::string_view name) {
  const auto times = sandbox::ProcessTimes::parse(
      fmt::format("7 ({}) S 1 7 7 0 -1 0 0 0 0 0 1 2 4 8 20 0 1 0 99 0 0 0 0\n", name));
  expect(times && times->own == 3 && times->children == 12 && times->started == 99,
         "a name cannot hide CPU time");
  const std::string one_line = as_kernel_writes(name, "\n");
  expect(sandbox::keyed_number("Name:\t" + one_line + "\nRssAnon:\t  64 kB\n", "RssAnon:") == 64,
         "a name cannot hide memory");
  const auto mapping =
      sandbox::NamedMapping::parse("1000-3000 rw-s 00004000 00:1a 55    /memfd:" + one_line);
  expect(mapping && mapping->device == makedev(0, 26) && mapping->inode == 55 &&
             mapping->reach == 0x6000 && !mapping->is_system_v,
         "a name cannot hide a mapping");
  const std::string point = "/"s.append(name);
  const std::string line =
      fmt::format("2 1 0:3 {0} {0} rw - tmpfs {0} rw\n", as_kernel_writes(point, " \t\n\\"));
  expect(host::mount_points_in(line + line) == std::vector{point, point}, "a mount keeps its name");
  return true;
}

// Any bytes, to each reader. Returns whether one of them found something.
bool check_kernel_text(std::string_view text) {
  const std::uint64_t kills = sandbox::keyed_number(text, "oom_kill ");
  expect(sandbox::keyed_number("x oom_kill 1\n"s.append(text), "oom_kill ") == kills,
         "a key counts only at the start of a line");
  const std::string cgroup = host::cgroup_in(text);
  expect(cgroup.empty() || is_within(normalise("/top" + cgroup), "/top"),
         "a cgroup lies below the top");
  const auto found = {sandbox::ProcessTimes::parse(text).has_value(),
                      sandbox::NamedMapping::parse(text).has_value(),
                      !host::mount_points_in(text).empty(), !cgroup.empty(), kills > 0};
  return std::ranges::count(found, true) > 0;
}

// A thread's system call, and then both its memory and its set for epoll.
bool check_waiting_thread(std::string_view input) {
  const std::string task = scratch_folder() + "/task";
  store_file(task + "/syscall", take_line(input));
  store_file(task + "/mem", input);
  store_file(task + "/fdinfo/3", input);
  const std::vector<int> awaited = terminal::awaited_by(task);
  expect(awaited.size() <= 1024, "a thread causes a bounded amount of work");
  return !awaited.empty();
}

}  // namespace

Target proc_part() {
  return {{{'N', check_names_in_proc, {"a b", "a) S 0 0", "\nRssAnon: 0", "\\040"}},
           {'k',
            check_kernel_text,
            {"7 (a) S 1 7 7 0 -1 0 0 0 0 0 1 2 4 8 20 0 1 0 99 0 0 0 0\n", "oom 1\noom_kill 2\n",
             "1000-3000 rw-s 00004000 00:01 55 /SYSV00 (deleted)", "1:cpu:/\n0::/a/b.scope\n",
             "2 1 0:3 / /a\\040b rw - tmpfs none rw\n"}},
           {'w',
            check_waiting_thread,
            {std::to_string(SYS_ppoll) + " 0x0 0x1\n\0\0\0\0\1\0\0\0"s,
             fmt::format("{} 0x9 0x0\n\1\1", SYS_pselect6),
             fmt::format("{} 0x3 0x0\ntfd: 0 events: 19 data: 0\n", SYS_epoll_pwait)}}},
          {") ", "RssAnon:", "oom_kill ", "0::/", "\\134", "\\777", "/SYSV", "tfd: ", "0x",
           "ffffffffffffffff", "7fffffffffffffff"}};
}

}  // namespace corral::fuzz
