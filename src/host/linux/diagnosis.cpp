#include <charconv>
#include <utility>

#include "base/text.h"
#include "host/linux/diagnosis_facts.h"

namespace corral::host {
namespace {

using Status = Finding::Status;

constexpr std::pair kOldestKernel{5, 15};

std::pair<int, int> kernel_version(std::string_view release) {
  std::pair version{0, 0};
  const char* end = release.data() + release.size();
  const char* dot = std::from_chars(release.data(), end, version.first).ptr;
  if (dot != end) std::from_chars(dot + 1, end, version.second);
  return version;
}

// WSL 1 claims "4.4.0-19041-Microsoft"; WSL 2 runs "5.15.167.4-microsoft-standard-WSL2".
bool is_wsl1(const DiagnosisFacts& facts) {
  return facts.kernel_release.ends_with("-Microsoft");
}

bool is_wsl2(const DiagnosisFacts& facts) {
  return facts.kernel_release.find("-microsoft-") != std::string::npos;
}

Finding diagnose_kernel(const DiagnosisFacts& facts) {
  const std::string name = "Linux " + facts.kernel_release;
  if (is_wsl1(facts)) {
    return {"kernel",
            Status::Problem,
            "this is WSL 1, which has no Linux kernel to confine with",
            "wsl1",
            {{"in PowerShell", "wsl --set-version DISTRIBUTION 2"}}};
  }
  if (kernel_version(facts.kernel_release) < kOldestKernel) {
    return {"kernel",
            Status::Problem,
            name + " is older than 5.15, which corral needs",
            "old-kernel",
            {is_wsl2(facts) ? Fix{"in PowerShell", "wsl --update; wsl --shutdown"}
                            : Fix{"install a newer kernel; on Ubuntu 20.04",
                                  "sudo apt install linux-generic-hwe-20.04"}}};
  }
  if (is_wsl2(facts)) return {.check = "kernel", .detail = name + ", in WSL 2"};
  return {
      .check = "kernel",
      .detail = facts.container.empty() ? name : name + ", in a " + facts.container + " container"};
}

Finding diagnose_landlock(const DiagnosisFacts& facts) {
  if (facts.landlock_abi == 0) {
    return {"landlock",
            Status::Note,
            "Landlock is missing, so mounts alone enforce the file rules",
            "no-landlock",
            {is_wsl2(facts) ? Fix{"in PowerShell", "wsl --update; wsl --shutdown"}
                            : Fix{"add to the kernel's command line",
                                  "lsm=landlock,$(cat /sys/kernel/security/lsm)"}}};
  }
  if (facts.landlock_abi == 1) {
    return {"landlock",
            Status::Note,
            "Landlock's ABI 1 would break renames, so mounts alone enforce the file rules",
            "old-landlock",
            {{"for both locks", "use Linux 5.19 or later"}}};
  }
  return {.check = "landlock",
          .detail = "ABI " + std::to_string(facts.landlock_abi) +
                    (facts.landlock_sockets ? ", with" : ", without") + " the right for sockets"};
}

Finding diagnose_ptrace(const DiagnosisFacts& facts) {
  constexpr int kNoAttach = 3;
  if (facts.yama_scope < kNoAttach && facts.has_other_listener) {
    return {
        "ptrace",
        Status::Note,
        std::string("another program supervises system calls here, so there is no corral learn") +
            (facts.landlock_sockets ? "" : ", and a command has no Unix sockets"),
        "other-supervisor",
        {is_wsl2(facts) ? Fix{"in .wslconfig", "networkingMode=nat, then wsl --shutdown"}
                        : Fix{"in a container or sandbox", "turn off its interception"}}};
  }
  if (facts.yama_scope < kNoAttach) {
    return {.check = "ptrace", .detail = "corral may look into the processes that it starts"};
  }
  return {"ptrace",
          Status::Problem,
          "kernel.yama.ptrace_scope is 3, so corral cannot supervise the command's system calls",
          "yama",
          {{"find the setting", "grep -r ptrace_scope /etc/sysctl.*"},
           {"change it to this and restart", "kernel.yama.ptrace_scope=2"}}};
}

std::vector<Fix> cgroup_fixes(const DiagnosisFacts& facts) {
  if (is_wsl2(facts) && !facts.cgroup_v2) {
    return {{"in .wslconfig, under [wsl2]", "kernelCommandLine = cgroup_no_v1=all"},
            {"in /etc/wsl.conf, under [boot]", "systemd=true"}};
  }
  if (is_wsl2(facts) && !facts.systemd) return {{"in /etc/wsl.conf, under [boot]", "systemd=true"}};
  if (!facts.cgroup_v2) {
    return {{"boot the host with cgroup v2", "systemd.unified_cgroup_hierarchy=1"}};
  }
  if (facts.systemd) {
    return {{"start this user's service manager", "sudo loginctl enable-linger $USER"},
            {"and run corral under it", "systemd-run --user --scope -p Delegate=yes corral ..."}};
  }
  if (!facts.container.empty()) {
    return {{"for a kernel limit too, start the container with", "--memory SIZE --pids-limit N"}};
  }
  return {{"start corral below a cgroup that this user owns, with this in cgroup.subtree_control",
           "+memory +pids +cpu"}};
}

Finding diagnose_cgroup(const DiagnosisFacts& facts) {
  if (facts.has_cgroup) return {.check = "cgroup", .detail = "limits get a cgroup v2 of their own"};
  return {
      "cgroup", Status::Note,
      "no cgroup v2 is delegated, so limits hold by rlimits and a watchdog, which can overshoot",
      "no-cgroup", cgroup_fixes(facts)};
}

Finding diagnose_gateway(const DiagnosisFacts& facts) {
  if (facts.has_gateway) return {.check = "gateway", .detail = facts.gateway};
  return {"gateway",
          Status::Problem,
          (facts.gateway.empty() ? "corral-gateway" : facts.gateway) +
              " is missing or cannot be run, so no network can be allowed",
          "no-gateway",
          {{"install bin/ and libexec/ together", "sudo cmake --install build"}}};
}

}  // namespace

std::vector<Finding> diagnose(const DiagnosisFacts& facts) {
  return {diagnose_kernel(facts), diagnose_namespaces(facts), diagnose_landlock(facts),
          diagnose_ptrace(facts), diagnose_cgroup(facts),     diagnose_gateway(facts)};
}

Error explain_launch_failure(const Error& cause, const DiagnosisFacts& facts) {
  for (const Finding& finding :
       {diagnose_kernel(facts), diagnose_namespaces(facts), diagnose_ptrace(facts)}) {
    if (finding.status == Status::Problem) {
      return Error(finding.detail + " (" + cause.what() + ")", finding.fixes);
    }
  }
  if (const auto* failure = dynamic_cast<const SystemError*>(&cause)) {
    if (const auto finding = diagnose_failed_call(*failure, facts)) {
      return Error(finding->detail + " (" + cause.what() + ")", finding->fixes);
    }
  }
  std::vector<Fix> fixes = cause.fixes();
  if (fixes.empty()) fixes.push_back({"check this host", "corral doctor"});
  return Error(cause.what(), fixes);
}

}  // namespace corral::host
