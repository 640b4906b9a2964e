// Why a sandbox's namespaces and mounts cannot be made. The trial says which step fails and how;
// a setting is blamed only if it would fail that step in that way.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <system_error>

#include "base/path.h"
#include "base/text.h"
#include "host/linux/diagnosis_facts.h"

namespace corral::host {
namespace {

using Step = NamespaceTrial::Step;
using Blame = std::optional<Finding>;

Finding blocked(std::string cause, std::string detail, std::vector<Fix> fixes) {
  return {.check = "namespaces",
          .status = Finding::Status::Problem,
          .detail = std::move(detail),
          .cause = std::move(cause),
          .fixes = std::move(fixes)};
}

std::string failed_step(const NamespaceTrial& trial) {
  constexpr std::array kActions{"starting a process",
                                "making a user namespace",
                                "mapping the user's id",
                                "making the other namespaces",
                                "mounting",
                                "mounting /proc",
                                "changing the root"};
  return kActions.at(static_cast<std::size_t>(trial.stopped_at));
}

bool was_denied(const NamespaceTrial& trial) {
  return trial.error == EPERM || trial.error == EACCES;
}

std::vector<Fix> sysctl_fixes(const std::vector<std::string>& settings) {
  const std::string words = join(settings, " ");
  return {{"allow them now", "sudo sysctl -w " + words},
          {"and after a restart",
           "printf '%s\\n' " + words + " | sudo tee /etc/sysctl.d/99-corral.conf"}};
}

// All that the runtime has to allow, so that the user does not meet one refusal after another.
Fix container_fix(const DiagnosisFacts& facts) {
  const std::string& kind = facts.container;
  if (kind == "kubernetes") {
    return {"in the pod's spec",
            "hostUsers: false, procMount: Unmasked, and corral's Localhost profiles, as corral "
            "export kubernetes writes them"};
  }
  if (kind.starts_with("lxc")) return {"on the host", "lxc config set NAME security.nesting=true"};
  const std::string profiles = fmt::format(
      "--security-opt seccomp={} --security-opt apparmor=corral-container",
      shell_quote(normalise("/" + facts.program + "/../../share/corral/container/seccomp.json")));
  const char* label = "for a container (see platforms.md)";
  if (kind == "podman")
    return {label,
            "podman run " + profiles + " --security-opt unmask=ALL --security-opt label=disable"};
  return {label, "docker run " + profiles + " --security-opt systempaths=unconfined"};
}

Finding blocked_by_seccomp(const DiagnosisFacts& facts, const std::string& step) {
  return blocked("seccomp",
                 "a seccomp filter, as in a container or another sandbox, forbids " + step,
                 {container_fix(facts),
                  {"in a systemd unit", "RestrictNamespaces=no SystemCallFilter="},
                  {"in another sandbox", "run corral outside it"}});
}

// The kernel does not say which kind ran out. A sandbox takes one of each, so the lowest cap is the
// likeliest. A container shows no cap of its own, and is held to the host's.
Fix raise_namespace_caps(const DiagnosisFacts& facts, std::string_view known_kind) {
  constexpr long kGenerous = 65536;
  std::map<long, std::vector<std::string>> kinds_by_cap;
  for (const auto& [kind, cap] : facts.namespace_caps) {
    if (cap < INT_MAX / 2 && (known_kind.empty() || kind == known_kind)) {
      kinds_by_cap[cap].push_back(kind);
    }
  }
  if (kinds_by_cap.empty()) {
    return {"on the host, raise the one reached",
            fmt::format("sudo sysctl -w user.max_{}_namespaces={}",
                        known_kind.empty() ? "user" : known_kind, kGenerous)};
  }
  const auto& [cap, kinds] = *kinds_by_cap.begin();
  std::string command = "sudo sysctl -w";
  for (const std::string& kind : kinds) {
    command += fmt::format(" user.max_{}_namespaces={}", kind, std::max(2 * cap, kGenerous));
  }
  return {"raise the limit", command};
}

Finding out_of_namespaces(const DiagnosisFacts& facts, std::string_view known_kind = "") {
  return blocked("namespaces-exhausted",
                 "this user has as many namespaces as the host allows, or they nest too deeply",
                 {{"see those in use", "lsns"},
                  {"see the limits", "grep . /proc/sys/user/max_*_namespaces"},
                  raise_namespace_caps(facts, known_kind)});
}

Blame blame_missing_proc(const DiagnosisFacts& facts) {
  if (!facts.program.empty()) return {};
  return blocked("no-proc", "/proc is not mounted",
                 {{"mount it", "sudo mount -t proc proc /proc"}});
}

Blame blame_process_limit(const DiagnosisFacts& facts) {
  if (facts.trial.stopped_at != Step::Fork || facts.trial.error != EAGAIN) return {};
  return blocked("process-limit", "this user may start no more processes",
                 {{"end some, or raise the limit", "ulimit -u hard"}});
}

Blame blame_namespace_caps(const DiagnosisFacts& facts) {
  if (facts.trial.error != ENOSPC) return {};
  if (facts.zero_namespace_caps.empty()) return out_of_namespaces(facts);
  std::vector<std::string> settings = facts.zero_namespace_caps;
  for (std::string& setting : settings) setting += "=16384";
  return blocked(
      "namespaces-disabled",
      "namespaces are switched off: " + join(facts.zero_namespace_caps, " and ") + " is 0",
      sysctl_fixes(settings));
}

Blame blame_user_namespace(const DiagnosisFacts& facts) {
  if (facts.trial.stopped_at != Step::User) return {};
  if (facts.trial.error == EINVAL) {
    return blocked("namespaces-not-built", "this kernel was built without user namespaces",
                   {{"use a kernel built with", "CONFIG_USER_NS=y"}});
  }
  if (facts.trial.error != EPERM) return {};
  if (facts.userns_switched_off) {
    return blocked("namespaces-disabled",
                   "user namespaces are switched off: kernel.unprivileged_userns_clone is 0",
                   sysctl_fixes({"kernel.unprivileged_userns_clone=1"}));
  }
  if (!facts.in_chroot) return {};
  return blocked("chroot", "this is a chroot, where the kernel allows no user namespace",
                 {{"run corral outside it, or enter it with", "sudo systemd-nspawn -D FOLDER"}});
}

// Ubuntu's restriction lets the namespace be made and takes the capabilities in it away. With
// no profile to move the process to, it refuses with EACCES.
Blame blame_apparmor_restriction(const DiagnosisFacts& facts) {
  const NamespaceTrial& trial = facts.trial;
  const bool fits = trial.stopped_at == Step::User
                        ? trial.error == EACCES
                        : was_denied(trial) && trial.stopped_at <= Step::Mount;
  if (!facts.apparmor_restricts || !fits || facts.apparmor_label.ends_with("(enforce)") ||
      facts.apparmor_label.starts_with("corral ")) {
    return {};
  }
  if (!facts.container.empty()) {
    return blocked("apparmor",
                   "the host's AppArmor restricts user namespaces in an unconfined container",
                   {{"on the host, load a profile with the rule \"userns,\" and use it",
                     "--security-opt apparmor=PROFILE"}});
  }
  return blocked("apparmor",
                 "AppArmor restricts user namespaces to programs with a profile, and " +
                     facts.program + " has none",
                 {{"write corral's profile", shell_quote(facts.program) +
                                                 " doctor --apparmor-profile | sudo tee "
                                                 "/etc/apparmor.d/corral"},
                  {"and load it", "sudo apparmor_parser -r /etc/apparmor.d/corral"}});
}

Blame blame_covered_proc(const DiagnosisFacts& facts) {
  if (facts.trial.stopped_at != Step::Proc || facts.proc_covers.empty()) return {};
  const std::string& cover = facts.proc_covers.front();
  return blocked("masked-proc",
                 "a mount hides " + cover + ", so the kernel refuses the sandbox its own /proc",
                 {container_fix(facts),
                  {"in a systemd unit", "ProtectKernelTunables=no ProtectKernelLogs=no"},
                  {"elsewhere", "sudo umount " + shell_quote(cover)}});
}

Blame blame_apparmor_profile(const DiagnosisFacts& facts) {
  if (facts.trial.error != EACCES || !facts.apparmor_label.ends_with("(enforce)")) return {};
  return blocked(
      "apparmor-profile",
      "the AppArmor profile " + facts.apparmor_label + " forbids " + failed_step(facts.trial),
      {container_fix(facts),
       {"elsewhere, add to the profile", "userns, mount, umount, pivot_root,"}});
}

Blame blame_seccomp(const DiagnosisFacts& facts) {
  const int error = facts.trial.error;
  if (!facts.seccomp_filtered || (error != EPERM && error != ENOSYS && error != 0)) return {};
  return blocked_by_seccomp(facts, failed_step(facts.trial));
}

Blame blame_initial_ramdisk(const DiagnosisFacts& facts) {
  if (facts.trial.stopped_at != Step::Pivot || facts.trial.error != EINVAL) return {};
  return blocked("initramfs", "the root is the initial RAM disk, which cannot be left",
                 {{"move to a mounted root first", "switch_root"}});
}

}  // namespace

// The trial takes only the first steps, and other sandboxes may have ended since the launch failed.
std::optional<Finding> diagnose_failed_call(const SystemError& failure,
                                            const DiagnosisFacts& facts) {
  if (failure.code() == ENOSPC && failure.action().find("namespace") != std::string::npos) {
    return out_of_namespaces(facts);
  }
  // Until it is attached, each mount counts as a namespace.
  if (failure.code() == ENOSPC && failure.action().starts_with("mount ")) {
    return out_of_namespaces(facts, "mnt");
  }
  if (facts.seccomp_filtered && (failure.code() == EPERM || failure.code() == ENOSYS)) {
    return blocked_by_seccomp(facts, "a step of the launch");
  }
  return std::nullopt;
}

Finding diagnose_namespaces(const DiagnosisFacts& facts) {
  const NamespaceTrial& trial = facts.trial;
  if (trial.stopped_at == Step::Done) {
    return {.check = "namespaces", .detail = "namespaces, mounts and a new /proc can be made"};
  }
  for (const auto blame : {blame_process_limit, blame_namespace_caps, blame_user_namespace,
                           blame_missing_proc, blame_apparmor_restriction, blame_covered_proc,
                           blame_apparmor_profile, blame_seccomp, blame_initial_ramdisk}) {
    if (Blame finding = blame(facts)) return *std::move(finding);
  }
  const std::string reason =
      trial.error == 0 ? "the process was killed" : std::generic_category().message(trial.error);
  return blocked("unknown",
                 failed_step(trial) + " fails (" + reason +
                     "); a chroot or a security module such as SELinux can do that",
                 {{"look for a denial", "sudo journalctl -b -g 'denied|DENIED'"}});
}

}  // namespace corral::host
