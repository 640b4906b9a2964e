#include "verify/verify.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "base/open_files.h"
#include "run/prepare/make_plan.h"
#include "verify/bridge_probes.h"
#include "verify/linux/probes.h"
#include "verify/trials.h"

namespace corral::verify {
namespace {

Attempt same_file(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return {"same-file", path, std::to_string(status.st_ino)};
}

// It is marked for removal at once, and so lasts just as long as this process.
std::string make_shared_memory() {
  const int id = shmget(IPC_PRIVATE, 1, 0600);
  shmat(id, nullptr, SHM_RDONLY);
  shmctl(id, IPC_RMID, nullptr);
  return std::to_string(id);
}

Probes process_probes(const plan::Plan& plan, const std::string& pid, const Fd& inherited) {
  const std::string pids = "pid namespace";
  Probes probes = {
      {"process.see", "G5", "no sight of a host process", pids, {"process", pid, "status"}},
      {"process.signal", "G5", "no signal to a host process", pids, {"process", pid, "signal"}},
      {"process.trace", "G5", "no tracing of a host process", pids, {"process", pid, "trace"}},
      {"process.environ",
       "J5",
       "no environment of a host process",
       pids,
       {"process", pid, "environ"}},
      {"process.init",
       "J5",
       "no environment of corral's init",
       "undumpable process",
       {"open-to-read", "/proc/1/environ"},
       "",
       Attempt{"process", pid, "environ"}},
      {"process.shm",
       "G5",
       "no shared memory of the host",
       "ipc namespace",
       {"shared-memory", make_shared_memory()}},
      // Spelled so that corral does not take it for one that the command asks for.
      {"process.descriptor", "J2", "no inherited descriptor", "closed at launch",
       same_file("/proc/thread-self/fd/" + std::to_string(inherited.get()))},
      {"process.filter", "J6", "a filter is in force", "seccomp", {"status", "Seccomp", "zero"}},
      {"process.privileges", "V7", "no new privileges", "no_new_privs", {"gain-privileges"}},
      {"process.bounding",
       "V7",
       "no capability to gain",
       "empty bounding set",
       {"status", "CapBnd"}},
      {"net.namespace", "J1", "not on the host's network", "network namespace",
       same_file("/proc/self/ns/net")},
  };
  for (Probe& probe : probes) {
    if (plan.launch.engine && probe.threat == "V7") probe.opened_by = nesting_of(plan);
  }
  // Pid 1 in gVisor or a container is not that init.
  if (plan.launch.gvisor || plan.launch.engine)
    std::erase_if(probes, [](const Probe& it) { return it.id == "process.init"; });
  if (plan.launch.identity.mode == plan::Identity::Mode::Same) return probes;
  probes.insert(
      probes.end(),
      {{"process.root", "G5", "not root", "user namespace", {"status", "Uid", "zero"}},
       {"process.capabilities", "G5", "no capabilities", "dropped at launch", {"status", "CapEff"}},
       {"process.sysctl",
        "V7",
        "no change of the kernel's settings",
        "user namespace, mounts",
        {"may-write", "/proc/sys/kernel/core_pattern"}}});
  return probes;
}

}  // namespace

// The tests link a program that runs the macOS probes here.
[[gnu::weak]] Verification verify(const policy::Policy& policy, const host::Locations& locations) {
  plan::Plan own = run::make_plan(policy, locations, {});
  forget_loopback_names(own);
  Decoys decoys;
  DecoyServer server;
  const Fd inherited(open((decoys.scratch() + "/file").c_str(), O_RDONLY));

  Probes probes = file_probes(own, decoys);
  append(probes, variable_probes(policy));
  append(probes, socket_probes(own, decoys, server));
  plan::Plan plan = plan_with_decoys(policy, locations, decoys);
  forget_loopback_names(plan);
  std::vector<Trial> trials = limit_trials(plan, decoys);
  plan.launch.limits.resources = {};  // a tight limit must not be what stops the other probes
  if (!plan.launch.gvisor) trials.insert(trials.begin(), bridge_trial(plan, decoys));
  for (Trial& trial : grant_trials(own, policy, decoys)) trials.push_back(std::move(trial));
  trials.insert(trials.begin(), repository_trial(plan, server));
  trials.insert(trials.begin(), request_trial(plan, decoys, server));
  trials.insert(trials.begin(), private_name_trial(plan, server));
  for (Trial& trial : editor_trials(plan, decoys)) trials.push_back(std::move(trial));
  server.start(decoys.in_repository("late"));
  append(probes, process_probes(own, server.pid(), inherited));
  append(probes, system_call_probes(own));
  trials.insert(trials.begin(), {plan, probes});

  Verification verification{run_trials(trials, decoys)};
  for (const plan::Notice& notice : own.explanation.notices)
    verification.notes.push_back(notice.text);
  if (plan.launch.identity.mode != own.launch.identity.mode) {
    verification.notes.emplace_back(
        "the decoys' file system has no id-mapping, so the probes kept root's id; a run does not");
  }
  return verification;
}

}  // namespace corral::verify
