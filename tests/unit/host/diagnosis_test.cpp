#include <gtest/gtest.h>

#include <algorithm>

#include "base/report.h"
#include "host/linux/diagnosis_facts.h"

namespace corral::host {
namespace {

using testing::IsSubstring;
using Stop = NamespaceTrial::Step;

DiagnosisFacts healthy_host(NamespaceTrial trial = {}) {
  return {.kernel_release = "6.8.0-31-generic",
          .program = "/opt/my tools/bin/corral",
          .gateway = "/opt/my tools/libexec/corral/corral-gateway",
          .has_gateway = true,
          .trial = trial,
          .landlock_abi = 4,
          .cgroup_v2 = true,
          .systemd = true,
          .has_cgroup = true};
}

Finding finding_for(const DiagnosisFacts& facts, const std::string& check) {
  const std::vector<Finding> findings = diagnose(facts);
  return findings.at(std::ranges::find(findings, check, &Finding::check) - findings.begin());
}

std::string advice(const Finding& finding) {
  return render(Error(finding.detail, finding.fixes));
}

TEST(Diagnosis, FindsNothingWrongWithAHealthyHost) {
  for (const Finding& finding : diagnose(healthy_host())) {
    EXPECT_EQ(finding.status, Finding::Status::Ok) << finding.check;
  }
}

TEST(Diagnosis, AdvisesAProfileAndNeverTheSysctlOnUbuntu) {
  for (const NamespaceTrial trial : {NamespaceTrial{Stop::User, EACCES},
                                     {Stop::IdMap, EPERM},
                                     {Stop::OtherNamespaces, EPERM},
                                     {Stop::Mount, EACCES}}) {
    DiagnosisFacts facts = healthy_host(trial);
    facts.apparmor_restricts = true;
    facts.seccomp_filtered = true;
    const std::string text = advice(diagnose_namespaces(facts));
    EXPECT_PRED_FORMAT2(IsSubstring, "'/opt/my tools/bin/corral' doctor --apparmor-profile", text);
    EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "sysctl", text);
  }
}

TEST(Diagnosis, BlamesOnlyASettingThatExplainsTheFailure) {
  DiagnosisFacts facts = healthy_host();
  facts.apparmor_restricts = facts.seccomp_filtered = true;
  facts.proc_covers = {"/proc/kcore"};
  const auto cause = [&](NamespaceTrial trial) {
    facts.trial = trial;
    return diagnose_namespaces(facts).cause;
  };
  EXPECT_EQ(cause({}), "");
  EXPECT_EQ(cause({Stop::User, EPERM}), "seccomp");
  EXPECT_EQ(cause({Stop::User, 0}), "seccomp");
  EXPECT_EQ(cause({Stop::Pivot, EPERM}), "seccomp");
  EXPECT_EQ(cause({Stop::Proc, EPERM}), "masked-proc");
  EXPECT_EQ(cause({Stop::User, ENOSPC}), "namespaces-exhausted");
  EXPECT_EQ(cause({Stop::User, EINVAL}), "namespaces-not-built");
  EXPECT_EQ(cause({Stop::Fork, EAGAIN}), "process-limit");
  EXPECT_EQ(cause({Stop::Pivot, EINVAL}), "initramfs");
  EXPECT_EQ(cause({Stop::Mount, ENOMEM}), "unknown");
  facts.apparmor_label = "docker-default (enforce)";
  EXPECT_EQ(cause({Stop::Mount, EACCES}), "apparmor-profile");
  facts.in_chroot = true;
  EXPECT_EQ(cause({Stop::User, EPERM}), "chroot");
}

TEST(Diagnosis, NamesTheSysctlThatSwitchesNamespacesOff) {
  DiagnosisFacts facts = healthy_host({Stop::User, EPERM});
  facts.userns_switched_off = true;
  EXPECT_PRED_FORMAT2(IsSubstring, "sysctl -w kernel.unprivileged_userns_clone=1",
                      advice(diagnose_namespaces(facts)));
  facts = healthy_host({Stop::OtherNamespaces, ENOSPC});
  facts.zero_namespace_caps = {"user.max_net_namespaces"};
  EXPECT_PRED_FORMAT2(IsSubstring,
                      "sysctl -w user.max_net_namespaces=", advice(diagnose_namespaces(facts)));
}

TEST(Diagnosis, GivesEachContainerRuntimeItsOwnFix) {
  DiagnosisFacts facts = healthy_host({Stop::User, EPERM});
  facts.seccomp_filtered = true;
  for (const auto& [kind, fix] : {std::pair{"docker", "systempaths=unconfined"},
                                  {"podman", "unmask=ALL"},
                                  {"kubernetes", "procMount: Unmasked"},
                                  {"lxc", "security.nesting=true"}}) {
    facts.container = kind;
    EXPECT_PRED_FORMAT2(IsSubstring, fix, advice(diagnose_namespaces(facts)));
  }
}

TEST(Diagnosis, TellsKernelsApart) {
  DiagnosisFacts facts = healthy_host();
  for (const auto& [release, cause] : {std::pair{"4.4.0-19041-Microsoft", "wsl1"},
                                       {"5.10.102.1-microsoft-standard-WSL2", "old-kernel"},
                                       {"5.15.167.4-microsoft-standard-WSL2", ""},
                                       {"5.4.0-150-generic", "old-kernel"},
                                       {"5.15.0", ""},
                                       {"10.1", ""}}) {
    facts.kernel_release = release;
    EXPECT_EQ(finding_for(facts, "kernel").cause, cause) << release;
  }
}

TEST(Diagnosis, CallsAMissingSecondLockOrCgroupANote) {
  DiagnosisFacts facts = healthy_host();
  facts.has_cgroup = false;
  EXPECT_EQ(finding_for(facts, "cgroup").status, Finding::Status::Note);
  EXPECT_PRED_FORMAT2(IsSubstring, "enable-linger", advice(finding_for(facts, "cgroup")));
  facts.cgroup_v2 = false;
  facts.kernel_release = "5.15.167.4-microsoft-standard-WSL2";
  EXPECT_PRED_FORMAT2(IsSubstring, ".wslconfig", advice(finding_for(facts, "cgroup")));
  for (const int abi : {0, 1}) {
    facts.landlock_abi = abi;
    EXPECT_EQ(finding_for(facts, "landlock").status, Finding::Status::Note);
  }
}

TEST(Diagnosis, MindsYamaOnlyAtScopeThree) {
  DiagnosisFacts facts = healthy_host();
  facts.yama_scope = 2;
  EXPECT_EQ(finding_for(facts, "ptrace").status, Finding::Status::Ok);
  facts.yama_scope = 3;
  EXPECT_EQ(finding_for(facts, "ptrace").status, Finding::Status::Problem);
}

TEST(Diagnosis, KeepsTheCauseOfAFailedLaunch) {
  const Error cause("cannot mount /x");
  DiagnosisFacts facts = healthy_host();
  facts.has_gateway = false;
  EXPECT_EQ(render(explain_launch_failure(cause, facts)),
            "corral: cannot mount /x\n  check this host:  corral doctor\n");
  facts.trial = {Stop::User, EPERM};
  facts.in_chroot = true;
  const std::string text = render(explain_launch_failure(cause, facts));
  EXPECT_PRED_FORMAT2(IsSubstring, "chroot", text);
  EXPECT_PRED_FORMAT2(IsSubstring, "cannot mount /x", text);
}

TEST(Diagnosis, WritesAProfileForOneProgramOnly) {
  EXPECT_PRED_FORMAT2(IsSubstring, "profile corral \"/opt/my tools/corral\" flags=(unconfined) {",
                      apparmor_profile("/opt/my tools/corral"));
  for (const char* path : {"/opt/*/corral", "/a\" {}/corral", "/a\n/corral", "/@{HOME}/corral"}) {
    EXPECT_THROW(apparmor_profile(path), Error) << path;
  }
}

}  // namespace
}  // namespace corral::host
