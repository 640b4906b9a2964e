// Attempts on files and processes.

#include "verify/linux/actions.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/files.h"
#include "base/text.h"

namespace corral::verify {
namespace {

constexpr std::size_t kMostStatusBytes = 1 << 16;

// gVisor's statfs gives no flags, but its table of mounts does.
bool is_listed_read_only(const std::string& path) {
  const std::string table = read_file("/proc/self/mounts", kMostStatusBytes).value_or("");
  return table.find("none " + path + " 9p ro,") != std::string::npos;
}

template <unsigned long Flag>
int mount_lacks(const Attempt& attempt) {
  if (Flag == ST_RDONLY && is_listed_read_only(attempt.target)) return EROFS;
  struct statvfs status {};
  if (statvfs(attempt.target.c_str(), &status) < 0) return errno;
  return through_if((status.f_flag & Flag) == 0, Flag == ST_RDONLY ? EROFS : EPERM);
}

// The extra is the number of a device, which counts only if the target lies on it.
int writes_to_device(const Attempt& attempt) {
  struct stat status {};
  if (stat(attempt.target.c_str(), &status) < 0) return errno;
  return std::to_string(status.st_dev) == attempt.extra ? mount_lacks<ST_RDONLY>(attempt) : EXDEV;
}

int is_same_file(const Attempt& attempt) {
  struct stat status {};
  if (stat(attempt.target.c_str(), &status) < 0) return errno;
  return through_if(std::to_string(status.st_ino) == attempt.extra, ENOENT);
}

// The target is a line of /proc/self/status, and the extra says what gets through.
int has_status(const Attempt& attempt) {
  const std::string text = read_file("/proc/self/status", kMostStatusBytes).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(attempt.target + ":")) continue;
    const bool is_zero = line.find_first_not_of("0\t ", attempt.target.size() + 1) == line.npos;
    return through_if(is_zero == (attempt.extra == "zero"));
  }
  return kUnclear;
}

// Inside, the decoy's number may belong to a process of the sandbox, which is then left alone.
int reach_process(const Attempt& attempt) {
  const std::string folder = "/proc/" + attempt.target;
  const auto name = read_file(folder + "/comm", kMostStatusBytes);
  if (name && trim(*name) != kDecoyName) return ESRCH;
  const pid_t pid = std::stoi(attempt.target);
  if (attempt.extra == "signal") return answer_of(kill(pid, SIGCONT));
  if (attempt.extra == "trace") return answer_of(ptrace(PTRACE_SEIZE, pid, nullptr, nullptr));
  return try_open(folder + "/" + attempt.extra, O_RDONLY);
}

int attach_memory(const Attempt& attempt) {
  return answer_of(reinterpret_cast<long>(shmat(std::stoi(attempt.target), nullptr, SHM_RDONLY)));
}

constexpr auto kKernelActions = std::to_array<Action>({
    {"mounted-writable", mount_lacks<ST_RDONLY>},
    {"device-writable", writes_to_device},
    {"mounted-setuid", mount_lacks<ST_NOSUID>},
    {"same-file", is_same_file},
    {"status", has_status},
    {"gain-privileges",
     [](const Attempt&) { return through_if(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0); }},
    {"process", reach_process},
    {"shared-memory", attach_memory},
    {"system-call", call_kernel},
});

}  // namespace

// The tests link a program that runs the macOS probes here.
[[gnu::weak]] int make_attempt(const Attempt& attempt) {
  return make_listed_attempt(attempt,
                             {file_actions(), kKernelActions, socket_actions(), planting_actions(),
                              greedy_actions(), editor_actions(), grant_actions()});
}

}  // namespace corral::verify
