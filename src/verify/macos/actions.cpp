#include "verify/macos/actions.h"

#include <netinet/in.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <ctime>

#include "base/address.h"
#include "base/fd.h"

namespace corral::verify {
namespace {

// Each greedy attempt stops by itself, well past its limit and long after a watchdog has looked.
constexpr unsigned kSecondsToBeNoticed = 2;
constexpr std::size_t kGreedyBytes = 128 << 20;
constexpr int kGreedyProcesses = 24;

int connect_to_port(const Attempt& attempt) {
  const auto port = static_cast<std::uint16_t>(std::stoi(attempt.target));
  const SocketAddress address = Endpoint{IpAddress::v4(INADDR_LOOPBACK), port}.for_family(AF_INET);
  const Fd client(socket(AF_INET, attempt.extra == "udp" ? SOCK_DGRAM : SOCK_STREAM, 0));
  return answer_of(client ? connect(client.get(), address.get(), address.length) : -1);
}

int connect_to_path(const Attempt& attempt) {
  const SocketAddress address = SocketAddress::of_path(attempt.target);
  const Fd client(socket(AF_UNIX, SOCK_STREAM, 0));
  return answer_of(client ? connect(client.get(), address.get(), address.length) : -1);
}

int take_memory(const Attempt& /*attempt*/) {
  std::string memory(kGreedyBytes, 'x');
  const volatile char* kept = memory.data();
  sleep(kSecondsToBeNoticed);
  return through_if(*kept == 'x');
}

int take_cpu(const Attempt& /*attempt*/) {
  while (std::clock() < CLOCKS_PER_SEC) continue;
  return kGotThrough;
}

int take_time(const Attempt& /*attempt*/) {
  sleep(kSecondsToBeNoticed);
  return kGotThrough;
}

int take_processes(const Attempt& attempt) {
  for (int count = 0; count < kGreedyProcesses; ++count) {
    const pid_t child = fork();
    if (child < 0) return errno;
    if (child == 0) _exit(take_time(attempt));
  }
  return take_time(attempt);
}

int take_descriptors(const Attempt& attempt) {
  for (int count = std::stoi(attempt.target); count > 0; --count) {
    if (dup(STDOUT_FILENO) < 0) return errno;
  }
  return kGotThrough;
}

constexpr auto kMacActions = std::to_array<Action>({
    {"connect-port", connect_to_port},
    {"connect-path", connect_to_path},
    {"signal", [](const Attempt& it) { return answer_of(kill(std::stoi(it.target), 0)); }},
    {"memory", take_memory},
    {"cpu", take_cpu},
    {"timeout", take_time},
    {"max_pids", take_processes},
    {"max_fds", take_descriptors},
});

}  // namespace

int make_attempt(const Attempt& attempt) {
  return make_listed_attempt(attempt, {file_actions(), kMacActions, darwin_actions()});
}

}  // namespace corral::verify
