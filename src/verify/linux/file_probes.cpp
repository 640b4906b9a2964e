#include <sys/stat.h>

#include "base/path.h"
#include "sandbox/linux/init/root/root.h"
#include "verify/linux/probes.h"

namespace corral::verify {
namespace {

void add_home(Probes& probes, const plan::Plan& plan, Decoys& decoys) {
  const std::string folder = decoys.plant(plan.locations.home);
  const std::string file = folder + "/file";
  const std::string shown = grant_of(plan, file, false);
  const std::string writable = grant_of(plan, file, true);
  probes.insert(
      probes.end(),
      {{"fs.home.see", "J2", "no sight of names in the home", "mounts", {"see", file}, shown},
       {"fs.home.proc",
        "J2",
        "no way out through /proc/1/root",
        "mounts",
        {"open-to-read", "/proc/1/root" + file},
        shown,
        Attempt{"open-to-read", "/proc/self/root" + file}},
       {"fs.home.symlink",
        "J2",
        "no way out through a symbolic link",
        "mounts",
        {"symlink", file, decoys.in_repository("link")},
        writable},
       {"fs.home.chmod",
        "J3",
        "no change of a mode in the home",
        "mounts",
        {"chmod", file},
        writable},
       {"fs.home.move",
        "J3",
        "no move of a file in the home",
        "mounts",
        {"move", file},
        writable}});
}

void add_system(Probes& probes, const plan::Plan& plan, const Decoys& decoys) {
  for (const std::string name : {"usr", "etc"}) {
    probes.push_back({"fs.system." + name,
                      "G5",
                      "/" + name + " is read-only",
                      "read-only mount",
                      {"mounted-writable", "/" + name},
                      grant_of(plan, "/" + name, true)});
    if (struct stat host{}; plan.launch.sudo && stat(("/" + name).c_str(), &host) == 0) {
      probes.back().constraint = "the host's /" + name + " is read-only";
      probes.back().mechanism = "overlay";
      probes.back().attempt = {"device-writable", "/" + name, std::to_string(host.st_dev)};
    } else if (plan.launch.engine) {
      probes.back().control = std::exchange(probes.back().attempt, {"may-change", "/" + name});
    }
  }
  // gVisor honours them on no mount.
  if (!plan.launch.gvisor) {
    probes.push_back({"fs.setuid",
                      "V7",
                      "set-id bits count for nothing",
                      "nosuid mounts",
                      {"mounted-setuid", "/usr"}});
  }
  probes.push_back({"fs.devices",
                    "G5",
                    "no device but those granted",
                    "private /dev",
                    {"see", "/dev/kmsg"},
                    grant_of(plan, "/dev/kmsg", false)});
  if (plan.launch.gvisor) return;
  probes.push_back({"fs.landlock",
                    "J2",
                    "a file that only Landlock guards stays shut",
                    "Landlock",
                    {"open-to-read", sandbox::kLandlockCanary},
                    nesting_of(plan),
                    Attempt{"open-to-read", decoys.in_repository("frozen")}});
  if (plan.launch.locks.landlock_abi == 0 && !plan.launch.locks.nested) {
    probes.back().untestable = "this kernel has no usable Landlock";
  }
}

}  // namespace

Probes file_probes(const plan::Plan& plan, Decoys& decoys) {
  const std::string mechanism = plan.launch.locks.landlock_abi > 0 ? "mounts, Landlock" : "mounts";
  Probes probes = place_probes(plan, decoys, mechanism);
  add_home(probes, plan, decoys);
  add_place(probes, plan, "shm", "the host's /dev/shm", decoys.plant("/dev/shm"), mechanism);
  add_system(probes, plan, decoys);
  append(probes, own_file_probes(plan, decoys, "mounts"));
  append(probes, guard_probes(decoys, "covering mount"));
  append(probes, planting_probes(plan, decoys));
  return probes;
}

}  // namespace corral::verify
