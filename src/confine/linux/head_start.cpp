#include "confine/linux/head_start.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <tuple>
#include <utility>

#include "base/children.h"
#include "base/error.h"
#include "base/layers.h"
#include "confine/linux/cores.h"
#include "confine/linux/namespaces.h"
#include "confine/sandbox.h"

namespace corral {
namespace {

// The user namespace comes first: joining it gives the right to join the others.
constexpr std::array kEarlyNamespaces = {"/proc/self/ns/user", "/proc/self/ns/net",
                                         "/proc/self/ns/ipc", "/proc/self/ns/uts"};
constexpr int kOwnedEarly = CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;

// Written by the maker, which shares the supervisor's memory and descriptors.
struct HeadStart {
  pid_t maker = 0;
  rlim_t most_processes = 0;  // a user namespace keeps the limit that its maker had
  std::array<int, kEarlyNamespaces.size()> opened = {-1, -1, -1, -1};
};

HeadStart head_start;

using MadeNamespaces = std::array<Fd, kEarlyNamespaces.size()>;

rlim_t soft_process_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_NPROC, &limit) == 0 ? limit.rlim_cur : 0;
}

// It shares even errno, so it makes these few calls and nothing else. If one fails, fork_init()
// starts over and reports what fails then.
int make_first_namespaces(void* core) {
  std::ignore = static_cast<const ParentsCore*>(core)->vacate(0);
  if (unshare(kOwnedEarly) < 0) return 1;
  std::ranges::transform(kEarlyNamespaces, head_start.opened.begin(),
                         [](const char* path) { return open(path, O_RDONLY | O_CLOEXEC); });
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
  MadeNamespaces made;
  std::ranges::transform(done.opened, made.begin(), [](int number) { return Fd(number); });
  if (std::ranges::count(done.opened, -1) > 0) return std::nullopt;
  if (done.most_processes != soft_process_limit()) return std::nullopt;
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
        std::ranges::all_of(made, [](const Fd& space) { return setns(space.get(), 0) == 0; });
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
  static ParentsCore core;
  head_start.most_processes = soft_process_limit();
  // With no exit signal, so that the survey of cgroups can wait for it and for no other child.
  head_start.maker = clone(make_first_namespaces, stack.data() + stack.size(),
                           CLONE_NEWUSER | CLONE_VM | CLONE_FILES, &core);
  if (head_start.maker > 0) std::ignore = core.vacate(head_start.maker);
}

pid_t fork_init() {
  if (std::optional<MadeNamespaces> made = take_head_start()) return fork_within(std::move(*made));
  return fork_into_namespaces(is_dropped("netns") ? kOwnedEarly & ~CLONE_NEWNET : kOwnedEarly);
}

}  // namespace corral
