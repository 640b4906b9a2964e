#include "sandbox/linux/command/seccomp.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <vector>

#include "base/error.h"
#include "base/shortage.h"
#include "base/test_switches.h"
#include "sandbox/linux/command/chown_filter.h"
#include "sandbox/linux/command/filters/parts.h"

namespace corral::sandbox {
namespace {

// Linux 5.19: a signal does not restart a call that the supervisor has begun to serve.
constexpr unsigned kWaitKillable = 1U << 5;

std::vector<filters::Part> choose_locks(const plan::LaunchSpec& spec) {
  if (is_dropped("seccomp")) return {};
  std::vector<filters::Part> parts = {filters::refusals()};
  const bool nests = spec.locks.nested || spec.locks.holds_gvisor;
  if (!nests) parts.push_back(filters::no_nesting());
  if (spec.locks.nested && !spec.locks.may_mount) parts.push_back(filters::no_mounts());
  const bool is_root = spec.identity.mode != plan::Identity::Mode::Same;
  if (is_root) parts.push_back(filters::no_set_id());
  if (is_root && nests) parts.push_back(filters::no_attributes());
  if (spec.locks.bars_sockets() && !is_dropped("socket-checks"))
    parts.push_back(filters::no_unix_sockets());
  parts.push_back(filters::allow_list());
  return parts;
}

std::vector<filters::Part> choose_notifications(const plan::LaunchSpec& spec, bool redirects) {
  std::vector<filters::Part> parts;
  if (spec.locks.checks_sockets() && !is_dropped("socket-checks")) {
    parts.push_back(filters::notify_sockets());
  }
  if (plan::has_overlays(spec)) {
    parts.push_back(filters::notify_renames());
  }
  if (spec.trace) parts.push_back(filters::notify_paths());
  if (!redirects) parts.push_back(filters::notify_connect());
  return parts;
}

// One program loads faster than several. Where a part would allow, it jumps to the next.
std::vector<sock_filter> chain(const std::vector<filters::Part>& parts) {
  std::vector<sock_filter> program;
  for (const filters::Part part : parts) {
    const std::size_t end = program.size() + part.size();
    for (sock_filter step : part) {
      if (step.code == (BPF_RET | BPF_K) && step.k == SECCOMP_RET_ALLOW) {
        step = {BPF_JMP | BPF_JA, 0, 0, static_cast<std::uint32_t>(end - program.size() - 1)};
      }
      program.push_back(step);
    }
  }
  program.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW});
  return program;
}

int load_filter(const sock_fprog& program, unsigned flags) {
  // Before 5.16 a filter turns on a costly mitigation that guards a process only from itself.
  flags |= SECCOMP_FILTER_FLAG_SPEC_ALLOW;
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

Fd load_with_listener(const sock_fprog& program) {
  constexpr unsigned kListens = SECCOMP_FILTER_FLAG_NEW_LISTENER;
  Fd listener(load_filter(program, kListens | (is_dropped("patient-calls") ? 0 : kWaitKillable)));
  if (!listener && errno == EINVAL) listener = Fd(load_filter(program, kListens));
  if (!listener && errno == EBUSY) {
    throw Error("another program supervises system calls here, and the kernel allows only one",
                {{"under WSL, in .wslconfig", "networkingMode=nat, then wsl --shutdown"},
                 {"in a container or sandbox", "turn off its interception of system calls"}});
  }
  if (!listener) throw_errno("install the seccomp filter");
  return listener;
}

// Any kernel answers this with EINVAL.
void try_filter() {
  if (syscall(SYS_clone3, nullptr, 0) >= 0 || errno != ENOSYS) {
    throw_if_shortage("try the seccomp filter");
    throw Error("the seccomp filter was installed but is not in force");
  }
}

}  // namespace

void install_seccomp_in_gvisor(const plan::LaunchSpec& spec) {
  std::vector<sock_filter> code = chain(choose_locks(spec));
  const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
  check(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program), "install the seccomp filter");
}

void install_engine_seccomp(const plan::LaunchSpec& spec) {
  if (is_dropped("seccomp")) return;
  std::vector<filters::Part> parts = {filters::refusals(), filters::engine_allow_list()};
  if (spec.limits.resources.cpus) parts.push_back(filters::fixed_cpus());
  std::vector<sock_filter> code = chain(parts);
  check(load_filter({static_cast<unsigned short>(code.size()), code.data()}, 0),
        "install the engine's seccomp filter");
  try_filter();
}

Fd install_seccomp(const plan::LaunchSpec& spec, bool redirects) {
  std::vector<filters::Part> parts = choose_locks(spec);
  if (spec.limits.resources.cpus) parts.push_back(filters::fixed_cpus());
  const std::vector<sock_filter> owners = refuse_foreign_owners(spec.identity);
  if (!spec.locks.nested && !spec.locks.holds_gvisor) parts.emplace_back(owners);
  const std::vector<filters::Part> notifications = choose_notifications(spec, redirects);
  parts.insert(parts.end(), notifications.begin(), notifications.end());
  std::vector<sock_filter> code = chain(parts);
  const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
  Fd listener;
  if (notifications.empty()) {
    check(load_filter(program, 0), "install the seccomp filter");
  } else {
    listener = load_with_listener(program);
  }
  if (!is_dropped("seccomp")) try_filter();
  return listener;
}

}  // namespace corral::sandbox
