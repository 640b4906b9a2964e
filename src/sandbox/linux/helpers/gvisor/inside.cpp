#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/children.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/report.h"
#include "sandbox/execute.h"
#include "sandbox/linux/command/privileges.h"
#include "sandbox/linux/command/seccomp.h"
#include "sandbox/linux/helpers/gvisor/roles.h"
#include "sandbox/linux/init/leftovers.h"

namespace corral::sandbox {
namespace {

// To runsc the user is root, and so are the user's files. A namespace of gVisor's turns that back.
void take_users_ids(const plan::Identity& identity) {
  check(unshare(CLONE_NEWUSER), "create a user namespace in gVisor");
  for (const auto& [path, id] :
       {std::pair{"/proc/self/uid_map", identity.uid}, {"/proc/self/gid_map", identity.gid}}) {
    const Fd map(open(path, O_WRONLY | O_CLOEXEC));
    if (!map || !write_all(map.get(), fmt::format("{} 0 1\n", id))) throw_errno("write", path);
  }
}

void limit_descriptors(const plan::Limits& limits) {
  rlimit limit{};
  check(getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  const auto& max_fds = limits.resources.max_fds;
  if (max_fds) limit.rlim_max = std::min<rlim_t>(max_fds->value, limit.rlim_max);
  limit.rlim_cur =
      std::min<rlim_t>(max_fds ? max_fds->value : limits.inherited_max_fds, limit.rlim_max);
  check(setrlimit(RLIMIT_NOFILE, &limit), "set max_fds");
}

void make_up_for_old_stat(plan::LaunchSpec& spec, const std::string& helper) {
  struct stat status {};
  if (fstatat(AT_FDCWD, "/", &status, AT_NO_AUTOMOUNT) == 0 || errno != EINVAL) return;
  std::string& preload = spec.command.environment["LD_PRELOAD"];
  preload.append(preload.empty() ? "" : " ").append(helper + ".so");
}

[[noreturn]] void become_inner_command(const plan::LaunchSpec& spec) {
  check(setpgid(0, 0), "start a process group");
  if (isatty(STDIN_FILENO) != 0) tcsetpgrp(STDIN_FILENO, getpid());
  take_users_ids(spec.identity);
  limit_descriptors(spec.limits);
  drop_privileges();
  install_seccomp_in_gvisor(spec);
  check(chdir(spec.command.start_folder.c_str()), "enter", spec.command.start_folder);
  std::signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execute(spec.command);
}

// gVisor kills all that is inside when its pid 1 exits.
void wait_for_leftovers() {
  const auto list = [] {
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
    return processes_left_inside();
  };
  EventLoop loop;
  const LeftoverWait wait(loop, list, [&](const Leftovers& ended) {
    if (ended.count > 0) report(explain_leftovers(ended));
    loop.stop();
  });
  loop.run();
}

}  // namespace

int be_init_inside_gvisor(plan::LaunchSpec spec, const std::string& helper) {
  make_up_for_old_stat(spec, helper);
  const sigset_t all = block_all_signals();
  const pid_t command = check(fork(), "start the command");
  if (command == 0) become_inner_command(spec);
  check(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "close init to debuggers");
  while (true) {
    const int number = sigwaitinfo(&all, nullptr);
    if (number > 0 && number != SIGCHLD && kill(-command, number) < 0) kill(command, number);
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
      if (child != command) continue;
      if (!WIFSTOPPED(status)) {
        wait_for_leftovers();
        return shell_status(status);
      }
      kill(-command, SIGCONT);  // nobody outside would learn of it
    }
  }
}

}  // namespace corral::sandbox
