#include "sandbox/seatbelt/members.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <csignal>

#include "sandbox/seatbelt/system.h"

namespace corral::sandbox {
namespace {

constexpr std::chrono::seconds kLongestCleanUp(10);
// A process that forks and exits can slip between a listing and the questions about it.
constexpr int kEmptyRoundsNeeded = 3;
// A session of `corral exec` is a stranger until it has entered the profile.
constexpr unsigned kListingsPerFullOne = 10;

std::optional<Endpoint> end_of(const Fd& socket, decltype(&getsockname) ask) {
  SocketAddress address;
  if (ask(socket.get(), address.get(), &address.length) < 0) return std::nullopt;
  return Endpoint::from(address.get(), address.length);
}

}  // namespace

std::vector<pid_t> Members::list() {
  if (++listings_ % kListingsPerFullOne == 0) strangers_.clear();
  std::vector<pid_t> members;
  std::set<pid_t> strangers;
  for (const pid_t process : list_processes()) {
    if (!strangers_.contains(process) && is_in_run(process, run_folder_)) {
      members.push_back(process);
    } else {
      strangers.insert(process);
    }
  }
  strangers_ = std::move(strangers);
  return members;
}

bool Members::made(const Fd& accepted) {
  const std::optional<Endpoint> ours = end_of(accepted, getsockname);
  const std::optional<Endpoint> theirs = end_of(accepted, getpeername);
  const auto holds_it = [&](pid_t member) {
    return std::ranges::any_of(tcp_sockets_of(member), [&](const TcpSocket& socket) {
      return socket.local == theirs && socket.remote == ours;
    });
  };
  // Calls can be far apart, and by then a stranger's pid may be a member's.
  if (std::ranges::any_of(list(), holds_it)) return true;
  strangers_.clear();
  return std::ranges::any_of(list(), holds_it);
}

bool Members::kill_all() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestCleanUp;
  strangers_.clear();
  for (int empty_rounds = 0; empty_rounds < kEmptyRoundsNeeded;) {
    const std::vector<pid_t> members = list();
    for (const pid_t member : members) kill(member, SIGKILL);
    empty_rounds = members.empty() ? empty_rounds + 1 : 0;
    if (std::chrono::steady_clock::now() > deadline) return members.empty();
    if (!members.empty()) poll(nullptr, 0, 1);
  }
  return true;
}

}  // namespace corral::sandbox
