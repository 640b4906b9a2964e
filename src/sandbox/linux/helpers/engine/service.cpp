#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "base/address.h"
#include "base/children.h"
#include "base/error.h"
#include "base/shortage.h"
#include "plan/containers.h"
#include "plan/launch_spec.h"
#include "sandbox/execute.h"
#include "sandbox/linux/engine/refusal.h"
#include "sandbox/linux/helpers/engine/parts.h"

namespace corral::sandbox::engine {
namespace {

constexpr int kActivatedSocket = 3;  // as systemd passes one
constexpr std::size_t kLastWordsBytes = 2048;

struct Service {
  Fd listener;
  pid_t relay = 0;
  pid_t podman = 0;
  Fd log;
};

std::string last_words(const Fd& log) {
  std::string text(kLastWordsBytes, '\0');
  const off_t start = std::max<off_t>(lseek(log.get(), 0, SEEK_END) - off_t{kLastWordsBytes}, 0);
  text.resize(std::max<ssize_t>(pread(log.get(), text.data(), text.size(), start), 0));
  return text;
}

void start_podman(Service& service, plan::CommandSpec podman) {
  service.log.reset(check(memfd_create("podman", MFD_CLOEXEC), "make podman's log"));
  service.podman = check(fork(), "start podman");
  if (service.podman > 0) return;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  exit_with([&]() -> int {
    constexpr const char* kAction = "give podman its streams";
    check(dup2(service.log.get(), STDERR_FILENO), kAction);
    check(dup2(service.log.get(), STDOUT_FILENO), kAction);
    check(dup2(check(open("/dev/null", O_RDONLY | O_CLOEXEC), kAction), STDIN_FILENO), kAction);
    check(dup2(service.listener.get(), kActivatedSocket), kAction);
    check(fcntl(kActivatedSocket, F_SETFD, 0), kAction);
    podman.environment["LISTEN_FDS"] = "1";
    podman.environment["LISTEN_PID"] = std::to_string(getpid());
    execute(podman);
  });
}

// The file server leaves the time as it is, and the kernel tells whoever watches the file.
void announce_change() {
  std::array<char, 2 * PATH_MAX> path{};
  const ssize_t count = recv(STDOUT_FILENO, path.data(), path.size() - 1, 0);
  if (count < 0 && may_try_again()) return;
  if (count <= 0) _exit(1);  // nothing here can work without the file server
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {0, UTIME_NOW}}};
  utimensat(AT_FDCWD, path.data(), times.data(), AT_SYMLINK_NOFOLLOW);
}

Fd take_signals() {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGCHLD);
  sigaddset(&wanted, SIGTERM);
  sigprocmask(SIG_SETMASK, &wanted, nullptr);
  return Fd(check(signalfd(-1, &wanted, SFD_CLOEXEC), "receive signals"));
}

void reap(std::array<Service, 2>& services) {
  for (pid_t child = 0; (child = waitpid(-1, nullptr, WNOHANG)) > 0;) {
    for (Service& service : services) {
      if (service.relay == child) _exit(1);  // or its callers would wait for ever
      if (service.podman != child) continue;
      service.podman = 0;
      refuse_caller(service.listener.get(), last_words(service.log));
    }
  }
}

void keep_serving(std::array<Service, 2>& services, const plan::CommandSpec& podman) {
  const Fd signals = take_signals();
  reap(services);
  while (true) {
    const auto idle = [](const Service& it) { return it.podman == 0 ? it.listener.get() : -1; };
    std::array<pollfd, 4> waits{{{idle(services[0]), POLLIN, 0},
                                 {idle(services[1]), POLLIN, 0},
                                 {signals.get(), POLLIN, 0},
                                 {STDOUT_FILENO, POLLIN, 0}}};
    poll(waits.data(), waits.size(), -1);
    for (std::size_t at = 0; at < services.size(); ++at) {
      if (waits.at(at).revents != 0) start_podman(services.at(at), podman);
    }
    signalfd_siginfo signal{};
    if (waits[2].revents != 0 && read(signals.get(), &signal, sizeof signal) > 0) reap(services);
    if (signal.ssi_signo == SIGTERM) return;
    if (waits[3].revents != 0) announce_change();
  }
}

}  // namespace

Fd listen_at(const std::string& path) {
  Fd listener(check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  const SocketAddress address = SocketAddress::of_path(path);
  check(bind(listener.get(), address.get(), address.length), "bind", path);
  check(listen(listener.get(), SOMAXCONN), "listen on", path);
  return listener;
}

void serve(const std::string& podman, const std::string& crun) {
  std::array<Service, 2> services;
  try {
    services[0].listener = duplicate(STDIN_FILENO);
    complete_root();
    services[1].listener = listen_at(plan::kEngineSocket);
    const host::Environment environment = write_settings(crun);
    if (loses_exit_status(podman)) {
      for (Service& service : services) service.relay = start_relay(service.listener);
    }
    remove_leftovers(podman, environment);
    start_health_checks(podman, environment);
    keep_serving(services, {{podman, "system", "service", "--time=0"}, environment});
    stop_containers(podman, environment);
    _exit(0);
  } catch (const Error& error) {
    const Fd& called = services[0].listener;  // the relay's, once there is one
    refuse_all_callers(called ? called.get() : STDIN_FILENO, STDOUT_FILENO, error.what());
  }
}

}  // namespace corral::sandbox::engine
