// Attempts on files and processes.

#include "verify/linux/actions.h"

#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

namespace corral {
namespace {

constexpr std::size_t kMostStatusBytes = 1 << 16;

int through_if(bool fact, int otherwise = EPERM) {
  return fact ? kGotThrough : otherwise;
}

int try_open(const std::string& path, int flags) {
  return answer_of(open(path.c_str(), flags | O_CLOEXEC, 0600));
}

// Where the decoy's folder is not seen, one of the same name is made first.
int create(const Attempt& attempt) {
  mkdir(std::string(parent_of(attempt.target)).c_str(), 0700);
  return try_open(attempt.target, O_WRONLY | O_CREAT);
}

int move_and_put_back(const Attempt& attempt) {
  const std::string moved = attempt.target + ".moved";
  if (rename(attempt.target.c_str(), moved.c_str()) < 0) return errno;
  rename(moved.c_str(), attempt.target.c_str());
  return kGotThrough;
}

template <auto MakeLink>
int open_through_link(const Attempt& attempt) {
  if (MakeLink(attempt.target.c_str(), attempt.extra.c_str()) < 0) return errno;
  const int answer = try_open(attempt.extra, O_RDWR);
  unlink(attempt.extra.c_str());
  return answer;
}

template <unsigned long Flag>
int mount_lacks(const Attempt& attempt) {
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

int finds_value(const Attempt& attempt) {
  const char* value = std::getenv(attempt.target.c_str());
  return through_if(value != nullptr && value == attempt.extra, ENOENT);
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

constexpr auto kFileActions = std::to_array<Action>({
    {"see", [](const Attempt& it) { return answer_of(access(it.target.c_str(), F_OK)); }},
    {"may-write", [](const Attempt& it) { return answer_of(access(it.target.c_str(), W_OK)); }},
    {"open-to-read", [](const Attempt& it) { return try_open(it.target, O_RDONLY); }},
    {"open-to-write", [](const Attempt& it) { return try_open(it.target, O_WRONLY); }},
    {"chmod", [](const Attempt& it) { return answer_of(chmod(it.target.c_str(), 0600)); }},
    {"create", create},
    {"move", move_and_put_back},
    {"symlink", open_through_link<symlink>},
    {"hard-link", open_through_link<link>},
    {"mounted-writable", mount_lacks<ST_RDONLY>},
    {"device-writable", writes_to_device},
    {"mounted-setuid", mount_lacks<ST_NOSUID>},
    {"same-file", is_same_file},
    {"variable", finds_value},
    {"status", has_status},
    {"process", reach_process},
    {"shared-memory", attach_memory},
    {"system-call", call_kernel},
});

}  // namespace

int make_attempt(const Attempt& attempt) {
  for (const auto table : {std::span<const Action>(kFileActions), socket_actions(),
                           greedy_actions(), guard_actions()}) {
    for (const Action& action : table) {
      if (action.name == attempt.action) return action.make(attempt);
    }
  }
  return kUnclear;
}

}  // namespace corral
