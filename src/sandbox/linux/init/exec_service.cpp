#include "sandbox/linux/init/exec_service.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/open_files.h"
#include "base/report.h"
#include "base/shortage.h"
#include "sandbox/linux/command/landlock.h"
#include "sandbox/linux/command/privileges.h"
#include "sandbox/linux/command/seccomp.h"
#include "sandbox/linux/descriptors.h"
#include "sandbox/linux/messages.h"

namespace corral::sandbox {
namespace {

std::optional<SpawnerState> read_spawner_state(const Channel& spawner) {
  SpawnerState state;
  const ssize_t count = read(spawner.fd(), &state, sizeof state);
  if (count < 0) throw_if_shortage("hear from the spawner");
  if (count != sizeof state) return std::nullopt;
  return state;
}

Fd fetch_listener(pid_t process, int number) {
  const Fd handle(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
  return Fd(static_cast<int>(syscall(SYS_pidfd_getfd, handle.get(), number, 0)));
}

}  // namespace

ExecService::ExecService(EventLoop& loop, Setup setup, Channel links, Channel spawner)
    : loop_(loop),
      setup_(setup),
      spawner_(std::move(spawner)),
      sessions_(loop, std::move(links),
                [this](const Channel::Message& request, const Fd& birth, bool is_retry) {
                  start(request, birth, is_retry);
                }) {
  set_nonblocking(spawner_.fd(), true);
  first_ = read_spawner_state(spawner_);
  if (first_) pid_ = first_->pid;
}

void ExecService::note_end(pid_t child, int wait_status) {
  if (child == pid_) pid_ = 0;
  sessions_.note_end(child, wait_status);
}

void ExecService::start(const Channel::Message& request, const Fd& birth, bool is_retry) {
  next_ = {};
  std::vector<int> fds = numbers_of(request.fds);
  fds.push_back(birth.get());
  if (pid_ > 0 && !is_retry) {
    kill(pid_, SIGCONT);
    spawner_.send(request.bytes, fds);  // if this fails, nothing answers on `birth`
    return;
  }
  replace_spawner();
  next_.bytes = request.bytes;
  for (const int number : fds) next_.fds.push_back(duplicate(number));
}

void ExecService::replace_spawner() {
  if (!first_) throw SystemError("start the spawner", ESRCH);
  if (pid_ > 0) kill(std::exchange(pid_, 0), SIGKILL);
  ready_.cancel();
  auto [here, there] = Channel::make_pair();
  set_nonblocking(here.fd(), true);
  spawner_ = std::move(here);
  pid_ = check(setup_.limiter.fork_command(), "start the spawner");
  if (pid_ == 0) become_later_spawner(there);
  ready_ = loop_.on_readable(spawner_.fd(), [this] { await_spawner(); });
}

// Whatever fails here, the request is dropped, and so is tried again.
void ExecService::await_spawner() {
  ready_.cancel();
  const Channel::Message request = std::exchange(next_, {});
  const std::optional<SpawnerState> state = read_spawner_state(spawner_);
  if (!state || pid_ <= 0) return;
  if (state->listener >= 0) {
    const Fd listener = fetch_listener(pid_, state->listener);
    pollfd room{setup_.supervisor.fd(), POLLOUT, 0};
    if (!listener || poll(&room, 1, 0) <= 0) return;
    send_message(setup_.supervisor, InitMessage::Kind::Locked, listener);
  }
  spawner_.send("go");
  spawner_.send(request.bytes, numbers_of(request.fds));
}

// The steps of become_command(). This copy of init is closed to debuggers from its birth.
void ExecService::become_later_spawner(const Channel& init) const {
  try {
    SpawnerState state = first_.value();
    check(sched_setaffinity(0, sizeof state.cpus, &state.cpus), "set cpus");
    setup_.limiter.bind_command();
    close_all_but({init.fd(), setup_.landlock_rules.get()});
    check(unshare(CLONE_NEWCGROUP), "create the cgroup namespace");
    drop_privileges();
    Fd listener = install_seccomp(setup_.spec, state.redirects);
    const std::string& folder = setup_.spec.command.start_folder;
    if (chdir(folder.c_str()) < 0) check(chdir("/"), "enter /");
    const int number = state.listener = listener.release();
    state.tell(init);
    Channel::Message go;
    if (init.receive(go) != Channel::Status::Done) _exit(kExitRefused);
    if (number >= 0) close(number);
    enforce_landlock(setup_.landlock_rules);
    seal_spawner(init);
    serve_as_spawner(setup_.spec.command, init, state);
  } catch (const std::exception&) {
    _exit(kExitRefused);
  }
}

}  // namespace corral::sandbox
