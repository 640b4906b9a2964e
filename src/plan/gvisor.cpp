#include "plan/gvisor.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "host/find_runsc.h"
#include "plan/path_rules.h"
#include "plan/plan.h"

namespace corral::plan {
namespace {

[[noreturn]] void refuse_under_gvisor(const policy::Origin& origin, std::string_view reason) {
  throw policy::error_at(
      origin, fmt::format("under gVisor {}", reason),
      {{"fix", "leave this out"}, {"or use the host's kernel", "--runtime native"}});
}

bool is_gvisors_own(std::string_view path) {
  return is_within(path, "/proc") || is_within(path, "/sys") ||
         (is_within(path, "/dev") && !is_within(path, "/dev/shm"));
}

void refuse_unenforced(const policy::Policy& policy) {
  if (policy.sudo.value) refuse_under_gvisor(policy.sudo.origin, "sudo could replace runsc itself");
  if (policy.nested.value) refuse_under_gvisor(policy.nested.origin, "no sandbox can be nested");
  if (policy.trace.value)
    refuse_under_gvisor(policy.trace.origin, "file accesses cannot be traced");
  if (policy.gpu.value) refuse_under_gvisor(policy.gpu.origin, "no device can be granted");
  for (const auto& device : policy.devices)
    refuse_under_gvisor(device.origin, "no device can be granted");
  for (const auto& socket : policy.sockets)
    refuse_under_gvisor(socket.origin, "no socket of the host can be granted");
  if (const auto& limit = policy.resources.max_pids) {
    refuse_under_gvisor(limit->origin, "max_pids cannot be held, as the host does not see threads");
  }
  for (const policy::FileRule& rule : policy.fs.rules) {
    if (is_gvisors_own(rule.path)) {
      refuse_under_gvisor(rule.origin, "no rule applies to " + rule.path + ", which is its own");
    }
  }
}

// It runs with more of the host's kernel in reach than a command has.
void refuse_doubtful_runsc(const policy::Policy& policy, const host::HostFacts& host,
                           const Plan& plan) {
  if (host.runsc.kind != FileKind::File) {
    throw policy::error_at(policy.runtime.origin, "gVisor's runsc is not on PATH",
                           {{"on Debian and Ubuntu", "sudo apt-get install runsc"},
                            {"elsewhere", "https://gvisor.dev/docs/user_guide/install/"}});
  }
  std::vector<std::string> folders = writable_grants(plan.launch);
  folders.insert(folders.end(), host.once_writable.begin(), host.once_writable.end());
  if (host::can_be_project(host.locations)) folders.push_back(host.locations.project);
  std::vector<std::string> steps = {host.runsc.path};
  for (const Link& link : host.runsc.links) steps.push_back(link.path);
  for (const std::string& step : steps) {
    if (std::ranges::any_of(folders, [&](const auto& folder) { return is_within(step, folder); })) {
      throw policy::error_at(policy.runtime.origin, "a sandbox could have written " + step,
                             {{"fix", "put a runsc that no sandbox can write first on PATH"}});
    }
  }
}

void restate_rows(Plan& plan) {
  for (Row& row : plan.explanation.rows) {
    if (row.rule == "Landlock") row.mechanism = "left out: it forbids the mounts that runsc makes";
    if (row.rule == "host sockets") row.mechanism = "gVisor opens none";
    if (row.rule == "max_pids") row.mechanism += "; counts gVisor's own threads on the host";
  }
}

}  // namespace

void refuse_images_under_gvisor(const policy::Policy& policy) {
  if (policy.runtime.value != policy::Runtime::Gvisor) return;
  if (policy.containers.value)
    refuse_under_gvisor(policy.containers.origin, "containers lack the mounts and netfilter rules");
  if (policy.image) refuse_under_gvisor(policy.image->origin, "an image would hide runsc itself");
}

void plan_gvisor(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  if (policy.runtime.value != policy::Runtime::Gvisor) return;
  if (host.platform != host::Platform::Linux) {
    throw policy::error_at(policy.runtime.origin, "gVisor needs Linux",
                           {{"fix", "--runtime native"}});
  }
  if (plan.launch.identity.mode == Identity::Mode::HostRoot) {
    throw policy::error_at(policy.runtime.origin,
                           "runsc would keep root's id, as a granted file system has no id-mapping",
                           {{"fix", "start corral as an ordinary user"}});
  }
  refuse_unenforced(policy);
  refuse_doubtful_runsc(policy, host, plan);
  plan.launch.gvisor = {host.runsc.path, host::gvisor_helper(host.locations)};
  restate_rows(plan);
  plan.explanation.rows.push_back({"process", "kernel", "gVisor", policy.runtime.origin,
                                   host.runsc.path + ", inside the sandbox"});
  plan.explanation.rows.push_back(
      {"env", "set", "LD_PRELOAD", policy.runtime.origin, "only if this gVisor needs it for ls"});
  plan.explanation.known_gaps.emplace_back(
      "gVisor passes TCP and UDP to the host's kernel, within the sandbox's own network namespace");
}

}  // namespace corral::plan
