#include "sandbox/linux/command/spawner.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/children.h"
#include "base/report.h"
#include "sandbox/exec/request.h"
#include "sandbox/exec/session.h"
#include "sandbox/linux/descriptors.h"
#include "sandbox/linux/init/leftovers.h"

namespace corral::sandbox {
namespace {

decltype(SpawnerState::limits) limits_of_this_process() {
  decltype(SpawnerState::limits) limits{};
  for (std::size_t resource = 0; resource < limits.size(); ++resource) {
    rlimit limit{};
    check(getrlimit(static_cast<decltype(RLIMIT_NOFILE)>(resource), &limit), "read the limits");
    limits.at(resource) = {limit.rlim_cur, limit.rlim_max};
  }
  return limits;
}

}  // namespace

SpawnerState SpawnerState::of_this_process(bool redirects) {
  SpawnerState state{.pid = getpid(), .redirects = redirects, .limits = limits_of_this_process()};
  check(sched_getaffinity(0, sizeof state.cpus, &state.cpus), "read the CPU affinity");
  return state;
}

// Not by sendmsg, which may wait for the supervisor.
void SpawnerState::tell(const Channel& init) const {
  const std::string_view bytes(reinterpret_cast<const char*>(this), sizeof *this);
  write_insistently(init.fd(), bytes);
}

void seal_spawner(const Channel& init) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  setsid();  // it may have a group of its own already
  close_all_but({init.fd()});
  // They must not stay the command's, whose readers wait for their end, nor be free for a
  // descriptor that arrives.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    check(dup2(init.fd(), stream), "let go of the standard streams");
  }
  check(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "close the spawner to debuggers");
  check(prctl(PR_SET_NAME, kSpawnerName, 0, 0, 0), "name the spawner");
}

// Nothing else is inside yet, so it is sealed before anything could look. It forks once more, so
// that the command has no child that it did not make.
void leave_spawner(const plan::CommandSpec& command, const Channel& init, bool redirects) {
  SpawnerState state = SpawnerState::of_this_process(redirects);
  const pid_t middle = fork();
  if (middle > 0) wait_for_child(middle);
  if (middle < 0) {
    state.pid = -1;
    state.tell(init);
  }
  if (middle != 0) return;
  exit_with([&] {
    seal_spawner(init);
    state.pid = fork();
    if (state.pid == 0) serve_as_spawner(command, init, state);
    state.tell(init);
    return 0;
  });
}

void become_spawner(const plan::CommandSpec& command, const Channel& init, bool redirects) {
  const SpawnerState state = SpawnerState::of_this_process(redirects);
  exit_with([&]() -> int {
    state.tell(init);
    seal_spawner(init);
    serve_as_spawner(command, init, state);
  });
}

void serve_as_spawner(const plan::CommandSpec& command, const Channel& init,
                      const SpawnerState& state) {
  while (true) {
    Channel::Message request;
    if (init.receive(request) != Channel::Status::Done || request.fds.empty() ||
        limits_of_this_process() != state.limits) {
      _exit(0);
    }
    const Fd birth = std::move(request.fds.back());
    request.fds.pop_back();
    const auto child = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, nullptr, nullptr, nullptr, 0);
    if (child == 0) {
      become_exec_session(command, std::move(request), birth,
                          [](int kept) { close_all_but({kept}); });
    }
    if (child < 0) write_all(birth.get(), ExecAnswer{ExecAnswer::Kind::Refused, errno}.bytes());
  }
}

}  // namespace corral::sandbox
