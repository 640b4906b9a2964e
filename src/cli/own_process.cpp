#include "cli/own_process.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <optional>

#include "base/children.h"
#include "host/platform.h"

namespace corral::cli {
namespace {

std::optional<rlimit> users_descriptor_limit;

void place_descriptors(const std::vector<int>& descriptors) {
  const auto count = static_cast<int>(descriptors.size());
  std::vector<int> aside;
  aside.reserve(descriptors.size());
  for (const int fd : descriptors)
    aside.push_back(check(fcntl(fd, F_DUPFD_CLOEXEC, count), "pass a descriptor on"));
  for (int number = 0; const int fd : aside) check(dup2(fd, number++), "pass a descriptor on");
}

}  // namespace

pid_t start_own_process(const Words& words, const std::string& folder,
                        const std::vector<int>& descriptors) {
  const char* start = folder.empty() ? "." : folder.c_str();
  const Fd place(check(open(start, O_RDONLY | O_DIRECTORY | O_CLOEXEC), "enter", start));
  Words all = {host::own_program()};
  all.insert(all.end(), words.begin(), words.end());
  const pid_t child = check(fork(), "start corral");
  if (child > 0) return child;
  exit_with([&]() -> int {
    check(setsid(), "start a session");
    check(fchdir(place.get()), "enter", start);
    place_descriptors(descriptors);
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE})
      std::signal(number, SIG_DFL);
    if (users_descriptor_limit) setrlimit(RLIMIT_NOFILE, &*users_descriptor_limit);
    execv(all.front().c_str(), null_terminated(all).data());
    throw_errno("run", all.front());
  });
}

void raise_own_descriptor_limit() {
  constexpr rlim_t kMostOnMacos = 10240;
  rlimit limit{};
  check(getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  users_descriptor_limit = limit;
  for (const rlim_t wanted : {kMostOnMacos, limit.rlim_max}) {
    const rlimit raised{wanted, limit.rlim_max};
    if (wanted > limit.rlim_cur) setrlimit(RLIMIT_NOFILE, &raised);
  }
}

Fd open_null_device() {
  return Fd(check(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));
}

}  // namespace corral::cli
