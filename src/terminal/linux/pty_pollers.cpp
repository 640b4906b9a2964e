// A terminal does not say who polls it, so this reads the system call that each thread of the
// foreground job is waiting in. A command can fool it, and gains only keys that it could read.

#include "terminal/linux/pty_pollers.h"

#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "terminal/descriptors.h"

namespace corral::terminal {
namespace {

constexpr std::size_t kMostPolled = 1024;
constexpr std::size_t kLongestTaskFile = 1 << 18;

#ifdef SYS_poll  // arm64 has only the newer call of each pair
constexpr std::array kPollCalls{SYS_ppoll, SYS_poll};
constexpr std::array kSelectCalls{SYS_pselect6, SYS_select};
constexpr std::array kEpollCalls{SYS_epoll_pwait, SYS_epoll_pwait2, SYS_epoll_wait};
#else
constexpr std::array kPollCalls{SYS_ppoll};
constexpr std::array kSelectCalls{SYS_pselect6};
constexpr std::array kEpollCalls{SYS_epoll_pwait, SYS_epoll_pwait2};
#endif

template <typename Number>
Number number_in(std::string_view text, int base = 10) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  return number_at_start<Number>(text, base).value_or(-1);
}

template <typename Item>
std::vector<Item> items_in_memory(const std::string& task, off_t address, std::size_t count) {
  std::vector<Item> items(count);
  const Fd memory(open((task + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = pread(memory.get(), items.data(), count * sizeof(Item), address);
  items.resize(std::max<ssize_t>(size, 0) / sizeof(Item));
  return items;
}

std::vector<int> in_poll_list(const std::string& task, off_t address, std::size_t count) {
  std::vector<int> fds;
  for (const pollfd& wait : items_in_memory<pollfd>(task, address, std::min(count, kMostPolled))) {
    if ((wait.events & POLLIN) != 0) fds.push_back(wait.fd);
  }
  return fds;
}

std::vector<int> in_select_set(const std::string& task, off_t address, std::size_t count) {
  const auto set =
      items_in_memory<std::uint8_t>(task, address, (std::min(count, kMostPolled) + 7) / 8);
  std::vector<int> fds;
  for (std::size_t fd = 0; fd < set.size() * 8; ++fd) {
    if ((set[fd / 8] & (1U << fd % 8)) != 0) fds.push_back(static_cast<int>(fd));
  }
  return fds;
}

// From lines like "tfd: 0 events: 19 data: ...".
std::vector<int> in_epoll_set(const std::string& task, std::size_t epoll) {
  const std::string text =
      read_file(task + "/fdinfo/" + std::to_string(epoll), kLongestTaskFile).value_or("");
  std::vector<int> fds;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() > 3 && words[0] == "tfd:" && fds.size() < kMostPolled &&
        (number_in<unsigned>(words[3], 16) & POLLIN) != 0) {
      fds.push_back(number_in<int>(words[1]));
    }
  }
  return fds;
}

bool leads_to_pty(const std::string& path, const struct stat& pty) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 &&
         ((status.st_dev == pty.st_dev && status.st_ino == pty.st_ino) ||
          status.st_rdev == makedev(TTYAUX_MAJOR, 0));
}

}  // namespace

std::vector<int> awaited_by(const std::string& task) {
  const std::string text = read_file(task + "/syscall", kLongestTaskFile).value_or("");
  const std::vector<std::string_view> words = split(text, ' ');
  if (words.size() < 3) return {};
  const auto is_in = [call = number_in<int>(words[0])](const auto& calls) {
    return std::ranges::count(calls, call) > 0;
  };
  const auto first = number_in<off_t>(words[1], 16);
  const auto second = number_in<off_t>(words[2], 16);
  if (is_in(kPollCalls)) return in_poll_list(task, first, second);
  if (is_in(kSelectCalls)) return in_select_set(task, second, first);
  if (is_in(kEpollCalls)) return in_epoll_set(task, first);
  return {};
}

bool has_waiting_poller(int master, int peer) {
  const pid_t job = tcgetpgrp(master);
  struct stat pty {};
  if (job <= 0 || fstat(peer, &pty) < 0) return false;
  for (const FolderEntry& process : entries_if_listed(AT_FDCWD, "/proc")) {
    if (getpgid(number_in<pid_t>(process.name)) != job) continue;
    const std::string tasks = "/proc/" + process.name + "/task/";
    for (const FolderEntry& thread : entries_if_listed(AT_FDCWD, tasks)) {
      for (const int fd : awaited_by(tasks + thread.name)) {
        if (leads_to_pty(tasks + thread.name + "/fd/" + std::to_string(fd), pty)) return true;
      }
    }
  }
  return false;
}

}  // namespace corral::terminal
