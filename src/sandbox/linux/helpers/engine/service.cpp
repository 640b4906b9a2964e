#include <fcntl.h>
#include <fmt/format.h>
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
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/containers.h"
#include "plan/launch_spec.h"
#include "sandbox/execute.h"
#include "sandbox/linux/helpers/engine/parts.h"

namespace corral::sandbox::engine {
namespace {

constexpr int kActivatedSocket = 3;  // as systemd passes one
constexpr std::size_t kLastWordsBytes = 2048;

struct Service {
  Fd listener;
  pid_t podman = 0;
  Fd log;
};

// The caller's docker prints it.
void refuse_caller(const Fd& listener, std::string_view why) {
  pollfd waiting{listener.get(), POLLIN, 0};
  if (poll(&waiting, 1, 0) <= 0) return;
  const Fd caller(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  const std::string body =
      Json::object(
          {{"message", fmt::format("corral: the container engine stopped: {}", trim(why))}})
          .compact();
  std::array<char, 8192> request{};
  recv(caller.get(), request.data(), request.size(), 0);
  const std::string answer = fmt::format(
      "HTTP/1.1 500 Internal Server Error\r\nContent-Type: application/json\r\n"
      "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
      body.size(), body);
  send(caller.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
}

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
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(service.log.get(), STDOUT_FILENO);
  dup2(service.log.get(), STDERR_FILENO);
  dup2(service.listener.get(), kActivatedSocket);
  fcntl(kActivatedSocket, F_SETFD, 0);
  podman.environment["LISTEN_FDS"] = "1";
  podman.environment["LISTEN_PID"] = std::to_string(getpid());
  execute(podman);
}

// The file server leaves the time as it is, and the kernel tells whoever watches the file.
bool announce_change() {
  std::array<char, 2 * PATH_MAX> path{};
  if (recv(STDOUT_FILENO, path.data(), path.size() - 1, 0) <= 0) return false;
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {0, UTIME_NOW}}};
  utimensat(AT_FDCWD, path.data(), times.data(), AT_SYMLINK_NOFOLLOW);
  return true;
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
      if (service.podman != child) continue;
      service.podman = 0;
      refuse_caller(service.listener, last_words(service.log));
    }
  }
}

void keep_serving(std::array<Service, 2>& services, const plan::CommandSpec& podman) {
  const Fd signals = take_signals();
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
    if (signal.ssi_signo == SIGTERM || (waits[3].revents != 0 && !announce_change())) return;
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
  std::array<Service, 2> services{{{duplicate(STDIN_FILENO)}, {}}};
  try {
    complete_root();
    services[1].listener = listen_at(plan::kEngineSocket);
    const host::Environment environment = write_settings(crun);
    if (loses_exit_status(podman)) {
      for (Service& service : services) service.listener = behind_relay(service.listener);
    }
    remove_leftovers(podman, environment);
    start_health_checks(podman, environment);
    keep_serving(services, {{podman, "system", "service", "--time=0"}, environment});
    stop_containers(podman, environment);
    _exit(0);
  } catch (const Error& error) {
    std::signal(SIGTERM, [](int) { _exit(0); });
    for (pollfd call{services[0].listener.get(), POLLIN, 0}; poll(&call, 1, -1) > 0;)
      refuse_caller(services[0].listener, error.what());
  }
  _exit(1);
}

}  // namespace corral::sandbox::engine
