#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <malloc.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>

#include "base/error.h"
#include "base/fd.h"
#include "network/gateway/platform.h"
#include "protocol/gateway_messages.h"

namespace corral::network {
namespace {

constexpr uid_t kNobody = 65534;
constexpr int kKeptHeapBytes = 4 << 20;

constexpr std::array kPlainCalls = {
    // Descriptors that it has.
    SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(recvfrom), SCMP_SYS(recvmsg), SCMP_SYS(shutdown),
    SCMP_SYS(close), SCMP_SYS(pipe2), SCMP_SYS(splice),
    // Waiting.
    SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait), SCMP_SYS(poll),
    SCMP_SYS(ppoll), SCMP_SYS(timerfd_settime), SCMP_SYS(futex), SCMP_SYS(restart_syscall),
    // Memory, time and randomness.
    SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(clock_gettime),
    SCMP_SYS(gettimeofday), SCMP_SYS(time), SCMP_SYS(getrandom), SCMP_SYS(getpid),
    // The end.
    SCMP_SYS(exit), SCMP_SYS(exit_group)};

scmp_arg_cmp equals(unsigned argument, scmp_datum_t value) {
  return {argument, SCMP_CMP_EQ, value, 0};
}

scmp_arg_cmp lacks(unsigned argument, scmp_datum_t bits) {
  return {argument, SCMP_CMP_MASKED_EQ, bits, 0};
}

void install_filter() {
  const std::unique_ptr<void, void (*)(void*)> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                      seccomp_release);
  const auto succeed = [](int result) {
    if (result < 0) throw SystemError("install the gateway's seccomp filter", -result);
  };
  const auto allow = [&](int call, std::initializer_list<scmp_arg_cmp> conditions) {
    succeed(seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, call,
                                   static_cast<unsigned>(conditions.size()), conditions.begin()));
  };
  succeed(seccomp_attr_set(filter.get(), SCMP_FLTATR_API_SYSRAWRC, 1));  // the kernel's errors
  for (const int call : kPlainCalls) allow(call, {});
  // With MSG_FASTOPEN a send is a connect, which would aim a host's socket at a new address.
  allow(SCMP_SYS(sendto), {lacks(3, MSG_FASTOPEN)});
  allow(SCMP_SYS(sendmsg), {lacks(2, MSG_FASTOPEN)});
  allow(SCMP_SYS(setsockopt), {equals(1, SOL_SOCKET), equals(2, SO_LINGER)});
  allow(SCMP_SYS(fcntl), {equals(1, F_SETPIPE_SZ)});
  allow(SCMP_SYS(ioctl), {equals(1, FIONBIO)});  // Asio does this before its first wait
  allow(SCMP_SYS(mmap), {lacks(2, PROT_EXEC)});
  succeed(seccomp_load(filter.get()));  // which sets no_new_privs
}

void drop_privileges() {
  // In a user namespace that id may not exist, and then root's id is not the host's either.
  if (geteuid() == 0 && setgroups(0, nullptr) == 0 && setresgid(kNobody, kNobody, kNobody) == 0 &&
      setresuid(kNobody, kNobody, kNobody) < 0 && errno != EINVAL) {
    throw_errno("stop being root");
  }
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  check(syscall(SYS_capset, &header, none.data()), "drop capabilities");
}

}  // namespace

void prepare_process() {
  closefrom(protocol::kGatewayChannelFd + 1);
  rlimit files{};
  check(getrlimit(RLIMIT_NOFILE, &files), "read the descriptor limit");
  files.rlim_cur = files.rlim_max;
  check(setrlimit(RLIMIT_NOFILE, &files), "raise the descriptor limit");
  // Buffers are freed whenever a connection waits, and should not go back to the kernel each time.
  mallopt(M_TRIM_THRESHOLD, kKeptHeapBytes);
  mallopt(M_MMAP_THRESHOLD, kKeptHeapBytes);
}

void confine_process() {
  drop_privileges();
  // A change of id resets these two. A supervisor that is gone by now has closed the channel.
  check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the gateway to the supervisor");
  check(prctl(PR_SET_DUMPABLE, 0), "hide the gateway's memory");
  const rlimit nothing{0, 0};
  check(setrlimit(RLIMIT_CORE, &nothing), "forbid core dumps");
  install_filter();
  if (Fd(open("/", O_PATH | O_CLOEXEC)) || Fd(socket(AF_UNIX, SOCK_STREAM, 0))) {
    throw Error("the gateway's seccomp filter is not in force");
  }
}

}  // namespace corral::network
