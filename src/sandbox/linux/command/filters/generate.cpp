// Runs at build time, and writes the programs of parts.h as C++.

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "sandbox/linux/command/filters/syscalls.h"
#include "sandbox/linux/command/filters/traced_calls.h"

namespace corral::sandbox::filters {
namespace {

// The kernel reads only the low half of an int, so a rule must not look at the rest.
scmp_arg_cmp has(unsigned argument, std::uint64_t mask, std::uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

scmp_arg_cmp is(unsigned argument, std::uint64_t value) {
  return has(argument, 0xffffffff, value);
}

scmp_arg_cmp is_not_null(unsigned argument) {
  return {argument, SCMP_CMP_NE, 0, 0};
}

std::vector<int> numbers_of(std::string_view names) {
  std::vector<int> numbers;
  for (const std::string_view name : split(names, ' ')) {
    const int number = seccomp_syscall_resolve_name(std::string(name).c_str());
    if (number == __NR_SCMP_ERROR) throw Error(fmt::format("libseccomp does not know {}", name));
    if (number >= 0) numbers.push_back(number);
  }
  return numbers;
}

// A binary search of the numbers at which the answer changes. Each step is one comparison, which
// leads to another or to one of the two exits.
class NumberSearch {
 public:
  explicit NumberSearch(const std::set<std::uint32_t>& allowed) {
    for (const std::uint32_t number : allowed) {
      if (!allowed.contains(number - 1)) edges_.push_back(number);
      if (!allowed.contains(number + 1)) edges_.push_back(number + 1);
    }
  }

  // Ends with the exit that allows. The other is whatever comes next.
  [[nodiscard]] std::vector<sock_filter> code() const {
    std::vector<sock_filter> steps;
    add_steps(0, edges_.size(), steps);
    steps.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    return steps;
  }

 private:
  // For a number that has passed the edges before `first`, and none from `end` on.
  void add_steps(std::size_t first, std::size_t end, std::vector<sock_filter>& steps) const {
    if (first == end) return;
    const std::size_t middle = (first + end) / 2;
    const std::size_t next = steps.size() + 1;
    const auto to_exit = [&](std::size_t passed) { return edges_.size() + 1 - passed % 2 - next; };
    const std::size_t above = middle + 1 == end ? to_exit(end) : middle - first;
    const std::size_t below = first == middle ? to_exit(first) : 0;
    if (std::max(above, below) > UINT8_MAX) throw Error("the allow-list has too many ranges");
    steps.push_back(BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, edges_[middle],
                             static_cast<std::uint8_t>(above), static_cast<std::uint8_t>(below)));
    add_steps(first, middle, steps);
    add_steps(middle + 1, end, steps);
  }

  std::vector<std::uint32_t> edges_;
};

// Allows these calls, and falls through for all others. libseccomp's program would be several times
// as long, and at every launch the kernel compiles it and tries each number on it.
std::vector<sock_filter> allow_ranges(const std::set<std::uint32_t>& numbers) {
  std::vector<sock_filter> code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, seccomp_arch_native(), 1, 0),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const sock_filter& step : NumberSearch(numbers).code()) code.push_back(step);
  return code;
}

class Program {
 public:
  explicit Program(std::uint32_t otherwise) : context_(seccomp_init(otherwise), seccomp_release) {
    require(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
  }

  void add(std::uint32_t action, std::string_view names,
           std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (const int number : numbers_of(names)) {
      require(seccomp_rule_add_array(context_.get(), action, number,
                                     static_cast<unsigned>(conditions.size()), conditions.begin()));
    }
  }

  void add(std::uint32_t action, int number) {
    require(seccomp_rule_add_array(context_.get(), action, number, 0, nullptr));
  }

  void allow_always(std::string_view names) {
    for (const int number : numbers_of(names)) always_allowed_.insert(number);
  }

  [[nodiscard]] std::string source(std::string_view name) const {
    const Fd file(check(memfd_create("filter", 0), "make a file"));
    require(seccomp_export_bpf(context_.get(), file.get()));
    lseek(file.get(), 0, SEEK_SET);
    std::string text =
        fmt::format("Part {}() {{\n  static constexpr sock_filter kCode[] = {{\n", name);
    std::vector<sock_filter> code;
    if (!always_allowed_.empty()) code = allow_ranges(always_allowed_);
    for (sock_filter step{}; read(file.get(), &step, sizeof step) == sizeof step;)
      code.push_back(step);
    for (const sock_filter& step : code) {
      text += fmt::format("      {{{}, {}, {}, {}}},\n", step.code, step.jt, step.jf, step.k);
    }
    return text + "  };\n  return kCode;\n}\n";
  }

 private:
  static void require(int result) {
    if (result < 0) throw SystemError("build a seccomp filter", -result);
  }

  std::unique_ptr<void, void (*)(scmp_filter_ctx)> context_;
  std::set<std::uint32_t> always_allowed_;
};

constexpr std::uint32_t kRefuse = SCMP_ACT_ERRNO(EPERM);

Program allow_list() {
  Program program(SCMP_ACT_ERRNO(ENOSYS));
  for (const char* family : kAllowedFamilies) program.allow_always(family);
  program.allow_always(kNestingFamily);
  program.allow_always(kMountFamily);
  // No other family: some, such as vsock, take no notice of the network namespace.
  program.add(SCMP_ACT_ALLOW, "socket socketpair", {is(0, AF_UNIX)});
  for (const int protocol : {NETLINK_ROUTE, NETLINK_SOCK_DIAG, NETLINK_KOBJECT_UEVENT}) {
    program.add(SCMP_ACT_ALLOW, "socket", {is(0, AF_NETLINK), is(2, protocol)});
  }
  for (const int family : {AF_INET, AF_INET6}) {
    for (const int protocol : {IPPROTO_IP, IPPROTO_TCP, IPPROTO_UDP}) {
      program.add(SCMP_ACT_ALLOW, "socket", {is(0, family), is(2, protocol)});
    }
  }
  return program;
}

// Its networks are made with netfilter, and a container may ping another.
Program engine_allow_list() {
  Program program = allow_list();
  program.add(SCMP_ACT_ALLOW, "socket", {is(0, AF_NETLINK), is(2, NETLINK_NETFILTER)});
  program.add(SCMP_ACT_ALLOW, "socket", {is(0, AF_INET), is(2, IPPROTO_ICMP)});
  return program;
}

Program worker_calls() {
  Program program(kRefuse);
  program.allow_always("recvmsg sendmsg close brk munmap mremap futex exit_group");
  program.allow_always("getrandom clock_gettime");
  program.add(SCMP_ACT_ALLOW, "mmap", {has(2, PROT_EXEC, 0)});
  return program;
}

Program refusals() {
  Program program(SCMP_ACT_ALLOW);
  // Typing into a terminal, and the line disciplines, which load modules.
  for (const unsigned request : {TIOCSTI, TIOCLINUX, TIOCSETD}) {
    program.add(kRefuse, "ioctl", {is(1, request)});
  }
  // init shares the command's uid, and with lowered limits it could not do its job.
  program.add(kRefuse, "prlimit64", {is(0, 1)});
  // A listener of the command's own could answer in the supervisor's place.
  program.add(kRefuse, "seccomp",
              {has(1, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_NEW_LISTENER)});
  // The answer on which programs fall back from MPTCP, SCTP and the like.
  program.add(SCMP_ACT_ERRNO(EPROTONOSUPPORT), "socket", {{2, SCMP_CMP_GT, IPPROTO_UDP, 0}});
  // And the one that tells PAM and its like that there is no audit system.
  program.add(SCMP_ACT_ERRNO(EPROTONOSUPPORT), "socket", {is(0, AF_NETLINK), is(2, NETLINK_AUDIT)});
  return program;
}

Program no_nesting() {
  Program program(SCMP_ACT_ALLOW);
  program.add(kRefuse, kNestingFamily);
  program.add(kRefuse, kMountFamily);
  // With no capabilities, every other kind of namespace needs this one first.
  program.add(kRefuse, "clone unshare", {has(0, CLONE_NEWUSER, CLONE_NEWUSER)});
  return program;
}

Program no_mounts() {
  constexpr unsigned kEmptyMountNamespace = 0x00100000;  // UNSHARE_EMPTY_MNTNS
  Program program(SCMP_ACT_ALLOW);
  program.add(kRefuse, kMountFamily);
  program.add(kRefuse, "clone unshare", {has(0, CLONE_NEWNS, CLONE_NEWNS)});
  program.add(kRefuse, "unshare", {has(0, kEmptyMountNamespace, kEmptyMountNamespace)});
  return program;
}

// A pair of streams stays connected to itself, but a datagram socket can send to any path.
Program no_unix_sockets() {
  constexpr unsigned kTypeBits = 0xf;
  Program program(SCMP_ACT_ALLOW);
  program.add(kRefuse, "socket", {is(0, AF_UNIX)});
  for (const unsigned type : {SOCK_DGRAM, SOCK_RAW}) {
    program.add(kRefuse, "socketpair", {has(1, kTypeBits, type)});
  }
  return program;
}

Program fixed_cpus() {
  Program program(SCMP_ACT_ALLOW);
  program.add(kRefuse, "sched_setaffinity");
  return program;
}

// What the command writes belongs to root on the host, so a set-id bit would be root for anyone.
Program no_set_id() {
  Program program(SCMP_ACT_ALLOW);
  for (const unsigned bit : {S_ISUID, S_ISGID}) {
    program.add(kRefuse, "chmod fchmod creat mknod", {has(1, bit, bit)});
    program.add(kRefuse, "fchmodat mknodat", {has(2, bit, bit)});
    for (const unsigned creates : {O_CREAT, O_TMPFILE}) {
      program.add(kRefuse, "open", {has(1, creates, creates), has(2, bit, bit)});
      program.add(kRefuse, "openat", {has(2, creates, creates), has(3, bit, bit)});
    }
  }
  program.add(SCMP_ACT_ERRNO(ENOSYS), "openat2");  // its mode lies in memory
  return program;
}

// The root of a nested namespace could store a file capability, which would hold on the host.
Program no_attributes() {
  Program program(SCMP_ACT_ALLOW);
  program.add(SCMP_ACT_ERRNO(EOPNOTSUPP), "setxattr lsetxattr fsetxattr");
  return program;
}

// These succeed and do nothing.
Program look_of_root() {
  Program program(SCMP_ACT_ALLOW);
  program.add(SCMP_ACT_ERRNO(0),
              "chown lchown fchown fchownat setuid setgid setreuid setregid setresuid setresgid "
              "setgroups capset");
  return program;
}

Program notify_connect() {
  Program program(SCMP_ACT_ALLOW);
  program.add(SCMP_ACT_NOTIFY, "connect");
  return program;
}

Program notify_renames() {
  Program program(SCMP_ACT_ALLOW);
  program.add(SCMP_ACT_NOTIFY, "rename renameat renameat2");
  return program;
}

Program notify_paths() {
  Program program(SCMP_ACT_ALLOW);
  for (const TracedCall& call : kTracedCalls) program.add(SCMP_ACT_NOTIFY, call.number);
  return program;
}

Program notify_sockets() {
  Program program(SCMP_ACT_ALLOW);
  program.add(SCMP_ACT_NOTIFY, "bind sendmsg sendmmsg");
  program.add(SCMP_ACT_NOTIFY, "sendto", {is_not_null(4)});
  program.add(SCMP_ACT_NOTIFY, "clone", {has(0, CLONE_FILES | CLONE_THREAD, CLONE_FILES)});
  return program;
}

std::string all_sources() {
  return "#include \"sandbox/linux/command/filters/parts.h\"\nnamespace corral::sandbox::filters "
         "{\n" +
         allow_list().source("allow_list") + refusals().source("refusals") +
         engine_allow_list().source("engine_allow_list") + no_nesting().source("no_nesting") +
         no_mounts().source("no_mounts") + fixed_cpus().source("fixed_cpus") +
         no_set_id().source("no_set_id") + no_attributes().source("no_attributes") +
         notify_renames().source("notify_renames") + notify_connect().source("notify_connect") +
         look_of_root().source("look_of_root") + notify_paths().source("notify_paths") +
         worker_calls().source("worker_calls") + no_unix_sockets().source("no_unix_sockets") +
         notify_sockets().source("notify_sockets") + "}  // namespace corral::sandbox::filters\n";
}

}  // namespace
}  // namespace corral::sandbox::filters

int main(int count, char** words) try {
  if (count != 2) throw corral::Error("usage: generate_filters OUTPUT");
  // libseccomp would ask the kernel of the build, or its emulator, whether it has notifications.
  seccomp_api_set(5);
  const std::string text = corral::sandbox::filters::all_sources();
  const corral::Fd output(open(words[1], O_WRONLY | O_CREAT | O_TRUNC, 0644));
  if (!output || !corral::write_all(output.get(), text)) corral::throw_errno("write", words[1]);
  return 0;
} catch (const std::exception& error) {
  corral::report(error.what());
  return 1;
}
