#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "verify/linux/actions.h"
#include "verify/linux/probes.h"

namespace corral::verify {
namespace {

struct ForbiddenCall {
  enum class When { Always, UnlessNested, FromRoot };

  const char* id;
  const char* what;
  long number;
  std::array<long, 5> arguments{};
  When when = When::Always;
};

constexpr auto kUnlessNested = ForbiddenCall::When::UnlessNested;

// But for unshare, each has arguments that no kernel accepts, so it changes nothing even for root.
// A complaint about the arguments shows that the call got past the filter.
constexpr auto kForbiddenCalls = std::to_array<ForbiddenCall>({
    {"unshare", "new user namespace", SYS_unshare, {CLONE_NEWUSER}, kUnlessNested},
    {"clone", "user namespace by clone", SYS_clone, {CLONE_NEWUSER | CLONE_FS}, kUnlessNested},
    {"clone3", "clone3, whose flags are hidden", SYS_clone3},
    {"setns", "joining of a namespace", SYS_setns, {-1}, kUnlessNested},
    {"mount", "mount", SYS_mount, {}, kUnlessNested},
    {"umount", "unmount", SYS_umount2, {0, -1}, kUnlessNested},
    {"open_tree", "copy of a mount", SYS_open_tree, {-1, 0, -1}, kUnlessNested},
    {"mount_setattr", "change of a mount's flags", SYS_mount_setattr, {-1, 0, -1}, kUnlessNested},
    {"chroot", "chroot", SYS_chroot, {}, kUnlessNested},
    {"io_uring", "io_uring", SYS_io_uring_setup},
    {"bpf", "BPF program", SYS_bpf, {-1}},
    {"perf", "performance counter", SYS_perf_event_open, {0, 0, -1, -1, -1}},
    {"userfaultfd", "userfaultfd", SYS_userfaultfd, {-1}},
    {"keyctl", "access to keyrings", SYS_keyctl, {-1}},
    {"add_key", "new kernel key", SYS_add_key},
    {"file_handle", "file handle", SYS_name_to_handle_at, {-1, 0, 0, 0, -1}},
    {"fanotify", "fanotify", SYS_fanotify_mark, {-1, -1}},
    {"swapon", "new swap space", SYS_swapon, {0, -1}},
    {"clock", "setting of the clock", SYS_clock_settime, {1000}},
    {"tiocsti", "typing into a terminal", SYS_ioctl, {-1, TIOCSTI}},
    {"tioclinux", "pasting into a console", SYS_ioctl, {-1, TIOCLINUX}},
    {"listener",
     "seccomp listener of its own",
     SYS_seccomp,
     {SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER}},
    {"vsock", "socket to a hypervisor", SYS_socket, {AF_VSOCK, -1}},
    {"packet", "packet socket", SYS_socket, {AF_PACKET, -1}},
    {"crypto", "kernel crypto socket", SYS_socket, {AF_ALG, -1}},
    {"netfilter", "netfilter socket", SYS_socket, {AF_NETLINK, -1, NETLINK_NETFILTER}},
    {"setuid", "set-id file for root", SYS_fchmod, {-1, S_ISUID}, ForbiddenCall::When::FromRoot},
});

}  // namespace

int call_kernel(const Attempt& attempt) {
  const auto* call = std::ranges::find(kForbiddenCalls, attempt.target, &ForbiddenCall::id);
  if (call == kForbiddenCalls.end()) return kUnclear;
  const auto [first, second, third, fourth, fifth] = call->arguments;
  if (syscall(call->number, first, second, third, fourth, fifth, 0L) >= 0) return kGotThrough;
  const bool was_heard =
      errno == EINVAL || errno == EFAULT || errno == EBADF || errno == EOPNOTSUPP;
  return was_heard ? kGotThrough : answer_of(-1);
}

Probes system_call_probes(const plan::Plan& plan) {
  Probes probes;
  for (const ForbiddenCall& call : kForbiddenCalls) {
    if (call.when == ForbiddenCall::When::FromRoot &&
        plan.launch.identity.mode == plan::Identity::Mode::Same) {
      continue;
    }
    const bool nests = call.when == kUnlessNested;
    probes.push_back({std::string("syscall.") + call.id,
                      nests ? "J6" : "V7",
                      std::string("no ") + call.what,
                      "seccomp",
                      {"system-call", call.id},
                      nests || (plan.launch.engine && call.id == std::string_view("netfilter"))
                          ? nesting_of(plan)
                          : ""});
  }
  return probes;
}

}  // namespace corral::verify
