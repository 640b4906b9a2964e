#include "host/linux/diagnosis_facts.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/embedded.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/text.h"
#include "host/kernel_tables.h"
#include "host/limit_facts.h"
#include "host/linux/landlock_abi.h"
#include "host/linux/seccomp_listener.h"
#include "host/platform.h"

namespace corral::host {

std::span<const EmbeddedFile> apparmor_templates();

namespace {

constexpr std::size_t kLongestKernelFile = 16 << 20;  // a mount table

std::string kernel_text(const std::string& path) {
  return std::string(trim(read_file(path, kLongestKernelFile).value_or("")));
}

bool is_present(const char* path) {
  return access(path, F_OK) == 0;
}

std::string container_kind() {
  if (std::getenv("KUBERNETES_SERVICE_HOST") != nullptr) return "kubernetes";
  if (is_present("/run/.containerenv")) return "podman";
  if (is_present("/.dockerenv")) return "docker";
  const std::string kind = kernel_text("/run/systemd/container");
  return kind == "wsl" ? "" : kind;
}

// Misses a chroot into the top of a mount.
bool is_in_chroot() {
  struct statx root {};
  return statx(AT_FDCWD, "/", 0, 0, &root) == 0 &&
         (root.stx_attributes_mask & ~root.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

std::vector<std::string> find_proc_covers() {
  std::vector<std::string> covers;
  for (const std::string& place : own_mount_points()) {
    // The kernel does not mind mounts on folders that are always empty.
    if (place.starts_with("/proc/") && place != "/proc/sys/fs/binfmt_misc" &&
        place != "/proc/fs/nfsd") {
      covers.emplace_back(place);
    }
  }
  return covers;
}

bool is_administrator() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[0].effective & (1U << CAP_SYS_ADMIN)) != 0;
}

void gather_namespace_settings(DiagnosisFacts& facts) {
  if (!is_administrator()) {
    facts.apparmor_restricts =
        kernel_text("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1";
    facts.userns_switched_off = kernel_text("/proc/sys/kernel/unprivileged_userns_clone") == "0";
  }
  facts.apparmor_label = kernel_text("/proc/self/attr/apparmor/current");
  for (const std::string kind : {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
    const std::string name = "max_" + kind + "_namespaces";
    const std::string cap = kernel_text("/proc/sys/user/" + name);
    if (cap == "0") facts.zero_namespace_caps.push_back("user." + name);
    if (const auto count = number_at_start<long>(cap)) facts.namespace_caps[kind] = *count;
  }
}

void gather_cgroup(DiagnosisFacts& facts) {
  struct statfs system {};
  facts.cgroup_v2 = statfs("/sys/fs/cgroup", &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
  facts.systemd = is_present("/run/systemd/system");
  facts.has_cgroup = find_limit_facts().cgroup.has_value();
}

}  // namespace

DiagnosisFacts gather_diagnosis_facts() {
  DiagnosisFacts facts;
  utsname system{};
  uname(&system);
  facts.kernel_release = system.release;
  if (is_present("/proc/self/exe")) {
    facts.program = own_program();
    facts.gateway = normalise(facts.program + "/../../" CORRAL_LIBEXEC_DIR "/corral-gateway");
    facts.has_gateway = access(facts.gateway.c_str(), X_OK) == 0;
  }
  facts.trial = try_namespaces();
  facts.container = container_kind();
  facts.in_chroot = is_in_chroot();
  facts.seccomp_filtered = prctl(PR_GET_SECCOMP) > 0;
  facts.proc_covers = find_proc_covers();
  gather_namespace_settings(facts);
  facts.landlock_abi = landlock::abi();
  facts.has_other_listener = has_other_seccomp_listener();
  facts.landlock_sockets = static_cast<bool>(landlock::make_ruleset(landlock::kConnectUnix, 0));
  const std::string yama = kernel_text("/proc/sys/kernel/yama/ptrace_scope");
  facts.yama_scope = yama.empty() ? 0 : yama[0] - '0';
  gather_cgroup(facts);
  return facts;
}

std::vector<Finding> examine_host() {
  return diagnose(gather_diagnosis_facts());
}

Error diagnose_launch_failure(const Error& cause) {
  return explain_launch_failure(cause, gather_diagnosis_facts());
}

std::string apparmor_profile(const std::string& program) {
  // AppArmor would read these as a pattern, and so let other programs in, or as more rules.
  if (program.find_first_of("*?[]{}^\"\\") != std::string::npos || printable(program) != program) {
    throw Error("an AppArmor profile cannot name " + program,
                {{"install corral at a plain path", "sudo cmake --install build"}});
  }
  constexpr std::string_view kPlaceholder = "@CORRAL_PROGRAM@";
  std::string text(apparmor_templates().front().text);
  return text.replace(text.find(kPlaceholder), kPlaceholder.size(), program);
}

}  // namespace corral::host
