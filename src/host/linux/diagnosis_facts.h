#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/diagnosis.h"

namespace corral::host {

// How far a child got with the first steps of a sandbox.
struct NamespaceTrial {
  enum class Step : std::uint8_t { Fork, User, IdMap, OtherNamespaces, Mount, Proc, Pivot, Done };

  Step stopped_at = Step::Done;
  int error = 0;  // 0 with a step that failed: the child was killed there
};

NamespaceTrial try_namespaces();

struct DiagnosisFacts {
  std::string kernel_release;
  std::string program;  // empty without /proc
  std::string gateway;
  bool has_gateway = false;
  NamespaceTrial trial;

  std::string container;  // its kind, if there is a sign of one
  bool in_chroot = false;
  bool seccomp_filtered = false;
  std::vector<std::string> proc_covers;  // mounts that hide a part of /proc

  bool apparmor_restricts = false;  // user namespaces, for this process
  std::string apparmor_label;
  bool userns_switched_off = false;              // by Debian's kernel.unprivileged_userns_clone
  std::vector<std::string> zero_namespace_caps;  // as sysctl names them
  std::map<std::string, long> namespace_caps;    // by kind

  int landlock_abi = 0;
  bool landlock_sockets = false;
  bool has_other_listener = false;
  int yama_scope = 0;

  bool cgroup_v2 = false;
  bool systemd = false;
  bool has_cgroup = false;  // delegated, or to be had from systemd
};

DiagnosisFacts gather_diagnosis_facts();

// Pure.
std::vector<Finding> diagnose(const DiagnosisFacts& facts);
Finding diagnose_namespaces(const DiagnosisFacts& facts);
std::optional<Finding> diagnose_failed_call(const SystemError& failure,
                                            const DiagnosisFacts& facts);
Error explain_launch_failure(const Error& cause, const DiagnosisFacts& facts);

}  // namespace corral::host
