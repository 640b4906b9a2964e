#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/fd.h"
#include "host/linux/diagnosis_facts.h"

// corral may have threads by now, so the children make system calls and nothing else.

namespace corral::host {
namespace {

using TrialStep = NamespaceTrial::Step;

// Each step is announced first, in case a seccomp filter kills the child for it.
template <typename Action>
void attempt(int report, TrialStep step, Action action) {
  NamespaceTrial trial{.stopped_at = step};
  if (write(report, &trial, sizeof trial) < 0) _exit(1);
  if (action()) return;
  trial.error = errno;
  _exit(write(report, &trial, sizeof trial) < 0 ? 1 : 0);
}

bool write_setting(const char* path, std::string_view text) {
  const Fd file(open(path, O_WRONLY | O_CLOEXEC));
  return file && write(file.get(), text.data(), text.size()) >= 0;
}

[[noreturn]] void try_mounts(int report) {
  attempt(report, TrialStep::Mount,
          [] { return mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0; });
  attempt(report, TrialStep::Proc, [] {
    // The rule for access times must be the host's. The first two flags are the same for statvfs.
    struct statvfs host {};
    statvfs("/proc", &host);
    const unsigned long times =
        (host.f_flag & (MS_NOATIME | MS_NODIRATIME)) |
        ((host.f_flag & (ST_NOATIME | ST_RELATIME)) == 0 ? MS_STRICTATIME : 0);
    return mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC | times, nullptr) == 0;
  });
  attempt(report, TrialStep::Mount, [] {
    return mount("tmpfs", "/proc", "tmpfs", 0, nullptr) == 0 &&
           syscall(SYS_open_tree, AT_FDCWD, "/proc", O_CLOEXEC) >= 0;
  });
  attempt(report, TrialStep::Pivot,
          [] { return chdir("/proc") == 0 && syscall(SYS_pivot_root, ".", ".") == 0; });
  attempt(report, TrialStep::Done, [] { return true; });
  _exit(0);
}

[[noreturn]] void try_steps(int report, const std::string& users, const std::string& groups) {
  attempt(report, TrialStep::User, [] { return unshare(CLONE_NEWUSER) == 0; });
  attempt(report, TrialStep::IdMap, [&] {
    return write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", users) &&
           write_setting("/proc/self/gid_map", groups);
  });
  attempt(report, TrialStep::OtherNamespaces, [] {
    return unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |
                   CLONE_NEWCGROUP) == 0;
  });
  attempt(report, TrialStep::Fork, [&] {
    const pid_t init = fork();
    if (init == 0) try_mounts(report);
    return init > 0;
  });
  wait(nullptr);
  _exit(0);
}

std::string own_id_map(unsigned id) {
  return std::to_string(id) + " " + std::to_string(id) + " 1";
}

}  // namespace

NamespaceTrial try_namespaces() {
  const std::string users = own_id_map(geteuid());
  const std::string groups = own_id_map(getegid());
  Pipe report = make_pipe();
  const pid_t child = fork();
  if (child < 0) return {.stopped_at = TrialStep::Fork, .error = errno};
  if (child == 0) try_steps(report.writer.get(), users, groups);
  report.writer.reset();
  NamespaceTrial last{.stopped_at = TrialStep::Fork};
  for (NamespaceTrial next; read(report.reader.get(), &next, sizeof next) == sizeof next;) {
    last = next;
  }
  waitpid(child, nullptr, 0);
  return last;
}

}  // namespace corral::host
