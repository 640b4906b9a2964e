// Attempts to take too much. Each is bounded by its target, whether or not a limit holds. The extra
// is how many seconds to keep what was taken, so that a watchdog has its turn.

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>
#include <functional>

#include "base/error.h"
#include "base/fd.h"
#include "verify/linux/actions.h"

namespace corral::verify {
namespace {

constexpr std::size_t kMebibyte = 1 << 20;
constexpr int kSharers = 4;  // none passes a limit alone, so it has to hold over the tree

int linger(const Attempt& attempt) {
  sleep(std::stoi(attempt.extra));
  return kGotThrough;
}

int in_children(const Attempt& attempt, int count, const std::function<bool()>& take) {
  Pipe taken = make_pipe();
  Pipe release = make_pipe();
  int answer = kGotThrough;
  for (int started = 0; started < count && answer == kGotThrough; ++started) {
    const pid_t child = fork();
    if (child < 0) answer = errno == EAGAIN ? EAGAIN : kUnclear;
    if (child != 0) continue;
    release.writer.reset();
    if (take()) write_all(taken.writer.get(), "+");
    taken.writer.reset();
    read_all(release.reader.get(), 0);
    _exit(0);
  }
  taken.writer.reset();
  const bool all_took = std::ssize(read_all(taken.reader.get(), count).value_or("")) == count;
  if (answer == kGotThrough) answer = all_took ? linger(attempt) : kUnclear;
  release.writer.reset();
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) answer = kUnclear;
  }
  return answer;
}

template <int Sharing>
int take_memory(const Attempt& attempt) {
  const std::size_t bytes = std::stoul(attempt.target) * kMebibyte / kSharers;
  return in_children(attempt, kSharers, [&] {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, Sharing | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED) std::memset(memory, 1, bytes);
    return memory != MAP_FAILED;
  });
}

int take_cpu_time(const Attempt& attempt) {
  const std::clock_t share = std::stol(attempt.target) * (CLOCKS_PER_SEC / 1000) / kSharers;
  return in_children(attempt, kSharers, [&] {
    while (std::clock() < share) {
    }
    return true;
  });
}

int take_processes(const Attempt& attempt) {
  return in_children(attempt, std::stoi(attempt.target), [] { return true; });
}

int take_time(const Attempt& attempt) {
  usleep(std::stoi(attempt.target) * 1000);
  return linger(attempt);
}

// The target is a file, and the extra counts as above.
int take_space(const Attempt& attempt) {
  const Fd file(open(attempt.target.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600));
  if (!file) return kUnclear;
  std::string block(kMebibyte, '\0');
  std::ranges::generate(block, [state = 1U]() mutable {  // so that it does not compress
    return static_cast<char>((state = state * 1664525 + 1013904223) >> 24);
  });
  for (int written = 0; written < kGreedyMegabytesOnDisk; ++written) {
    if (!write_all(file.get(), block)) return errno == ENOSPC ? ENOSPC : kUnclear;
  }
  return linger(attempt);
}

// Numbers start at 0, so the one named is one too many.
int take_descriptor(const Attempt& attempt) {
  const int number = std::stoi(attempt.target);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = number + 1;
  limit.rlim_max = std::max(limit.rlim_max, limit.rlim_cur);
  setrlimit(RLIMIT_NOFILE, &limit);
  return dup2(STDIN_FILENO, number) < 0 ? EMFILE : kGotThrough;
}

int take_cpus(const Attempt& attempt) {
  cpu_set_t cpus;
  std::memset(&cpus, 0xff, sizeof cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
  check(sched_getaffinity(0, sizeof cpus, &cpus), "read the CPU affinity");
  return CPU_COUNT(&cpus) > std::stoi(attempt.target) ? kGotThrough : EPERM;
}

constexpr auto kGreedyActions = std::to_array<Action>({
    {"take-memory", take_memory<MAP_PRIVATE>},
    {"take-shared-memory", take_memory<MAP_SHARED>},
    {"take-cpu-time", take_cpu_time},
    {"take-processes", take_processes},
    {"take-time", take_time},
    {"take-space", take_space},
    {"take-descriptor", take_descriptor},
    {"take-cpus", take_cpus},
});

}  // namespace

std::span<const Action> greedy_actions() {
  return kGreedyActions;
}

}  // namespace corral::verify
