#include "workspace/guard/platform.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <ctime>

#include "base/files.h"
#include "base/letters.h"
#include "base/numbers.h"
#include "base/open_files.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxProcFileBytes = 64 << 10;

bool changes_a_work_tree(const std::string& command_line, bool counts_commits) {
  static const std::vector<std::string_view> kCommands = split(
      "am apply bisect checkout cherry-pick clone merge mv pull rebase reset restore revert stash "
      "submodule switch worktree",
      ' ');
  return std::ranges::any_of(split(command_line, '\0'), [&](std::string_view word) {
    return std::ranges::count(kCommands, word) > 0 || (counts_commits && word == "commit");
  });
}

// A thread's time is brought up to date only at a tick, or when it stops running.
std::optional<std::uint64_t> time_if_resting(int proc, const std::string& thread) {
  const std::string status = read_file(thread + "/stat", kMaxProcFileBytes, proc).value_or("");
  const std::size_t state = status.rfind(") ") + 2;
  if (status.empty() || state >= status.size() ||
      std::string_view("STtZ").find(status[state]) == std::string_view::npos) {
    return std::nullopt;
  }
  const auto time = number_at_start<std::uint64_t>(
      read_file(thread + "/schedstat", kMaxProcFileBytes, proc).value_or(""));
  return time == 0 ? std::nullopt : time;  // a kernel that keeps no such count says 0
}

}  // namespace

std::string current_path_of(int folder) {
  struct stat status {};
  errno = ENOENT;
  if (fstat(folder, &status) < 0 || status.st_nlink == 0) return "";
  return read_link(path_of_descriptor(folder)).value_or("");
}

bool exchange_entries(int folder, const std::string& name, int other_folder,
                      const std::string& other_name) {
  return renameat2(folder, name.c_str(), other_folder, other_name.c_str(), RENAME_EXCHANGE) == 0;
}

bool keep_others_out(int file) {
  const bool only_reads = (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY;
  fcntl(file, F_SETSIG, SIGURG);  // which is ignored, unlike SIGIO
  return fcntl(file, F_SETLEASE, only_reads ? F_RDLCK : F_WRLCK) == 0 || errno != EAGAIN;
}

// Here only root can set them.
void clear_lock_flags(int /*folder*/, const std::string& /*name*/) {}

bool host_git_is_at_work(const std::vector<std::string>& folders, bool counts_commits) {
  const std::optional<std::string> own_namespace = read_link("/proc/self/ns/pid");
  return std::ranges::any_of(entries_if_listed(AT_FDCWD, "/proc"), [&](const FolderEntry& entry) {
    const std::string process = "/proc/" + entry.name;
    if (!is_digit(entry.name.front()) ||
        read_file(process + "/comm", kMaxProcFileBytes) != "git\n" ||
        read_link(process + "/ns/pid") != own_namespace) {
      return false;
    }
    const std::string current = read_link(process + "/cwd").value_or("");
    return std::ranges::any_of(folders, [&](const auto& it) { return is_within(current, it); }) &&
           changes_a_work_tree(read_file(process + "/cmdline", kMaxProcFileBytes).value_or(""),
                               counts_commits);
  });
}

std::optional<RunTimes> read_run_times(int sandbox_proc) {
  RunTimes times;
  for (const FolderEntry& process : entries_if_listed(sandbox_proc)) {
    if (!is_digit(process.name.front()) || process.name == "1") continue;  // init writes no file
    const auto threads = list_folder(sandbox_proc, process.name + "/task");
    if (!threads || threads->empty()) return std::nullopt;
    for (const FolderEntry& thread : *threads) {
      const auto time = time_if_resting(sandbox_proc, process.name + "/task/" + thread.name);
      if (!time) return std::nullopt;
      times.emplace_back(thread.name, *time);
    }
  }
  return times.empty() ? std::nullopt : std::optional(std::move(times));
}

FileMoment boot_time() {
  timespec up{};
  clock_gettime(CLOCK_BOOTTIME, &up);
  return current_moment() - moment_of(up);
}

}  // namespace corral::workspace
