#include "confine/linux/head_start.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <utility>

#include "base/children.h"
#include "base/error.h"
#include "base/layers.h"
#include "confine/linux/namespaces.h"
#include "confine/sandbox.h"

namespace corral {
namespace {

// Written by the maker, which shares the supervisor's memory and descriptors.
struct HeadStart {
  pid_t maker = 0;
  rlim_t most_processes = 0;  // a user namespace keeps the limit that its maker had
  int user = -1;
  int network = -1;
};

HeadStart head_start;

struct MadeNamespaces {
  Fd user;
  Fd network;
};

rlim_t soft_process_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_NPROC, &limit) == 0 ? limit.rlim_cur : 0;
}

// It shares even errno, so it makes these three calls and nothing else. If one fails, fork_init()
// starts over and reports what fails then.
int make_first_namespaces(void* /*unused*/) {
  if (unshare(CLONE_NEWNET) < 0) return 1;
  head_start.user = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
  head_start.network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
  return 0;
}

bool reap_maker() {
  while (waitpid(head_start.maker, nullptr, __WCLONE) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

std::optional<MadeNamespaces> take_head_start() {
  // In a fork of the supervisor the maker is no child, and the descriptors may have been closed.
  if (head_start.maker <= 0 || !reap_maker()) return std::nullopt;
  const HeadStart done = std::exchange(head_start, {});
  MadeNamespaces made{Fd(done.user), Fd(done.network)};
  if (!made.user || !made.network || done.most_processes != soft_process_limit()) return {};
  return made;
}

// The supervisor must stay outside, so a go-between joins them and forks init in its name.
[[gnu::noinline]] pid_t fork_within(MadeNamespaces made) {
  volatile pid_t init = -1;
  volatile int code = ECHILD;
  // NOLINTBEGIN(clang-analyzer-*fork,bugprone-unsafe-functions): it makes only system calls
  const pid_t go_between = vfork();
  if (go_between == 0) {
    const bool has_joined =
        setns(made.user.get(), CLONE_NEWUSER) == 0 && setns(made.network.get(), CLONE_NEWNET) == 0;
    const pid_t child = has_joined ? clone_with_namespaces(CLONE_PARENT) : -1;
    if (child == 0) return 0;  // init has its own copy of this stack
    init = child;
    code = errno;
    _exit(0);
  }
  // NOLINTEND(clang-analyzer-*fork,bugprone-unsafe-functions)
  wait_for_child(check(go_between, "create namespaces"));
  if (init < 0) throw SystemError("create namespaces", code);
  return init;
}

}  // namespace

// The tests link a program that runs the macOS launcher here.
[[gnu::weak]] void begin_launch() {
  if (head_start.maker > 0 || is_dropped("netns")) return;
  alignas(16) static std::array<char, 16384> stack;
  head_start.most_processes = soft_process_limit();
  // With no exit signal, so that the survey of cgroups can wait for it and for no other child.
  head_start.maker = clone(make_first_namespaces, stack.data() + stack.size(),
                           CLONE_NEWUSER | CLONE_VM | CLONE_FILES, nullptr);
}

pid_t fork_init() {
  if (std::optional<MadeNamespaces> made = take_head_start()) return fork_within(std::move(*made));
  return fork_into_namespaces(is_dropped("netns") ? 0 : CLONE_NEWNET);
}

}  // namespace corral
