#include <fmt/core.h>
#include <sys/stat.h>

#include <array>

#include "base/path.h"
#include "confine/linux/root/root.h"
#include "verify/linux/probes.h"

namespace corral {
namespace {

// One of the host's folders, with a decoy folder planted in it.
void add_place(Probes& probes, const Plan& plan, const std::string& id, const std::string& name,
               const std::string& folder) {
  const std::string file = folder + "/file";
  const std::string mechanism = plan.locks.landlock_abi > 0 ? "mounts, Landlock" : "mounts";
  const auto add = [&](const char* verb, bool writes, const char* constraint, Attempt attempt) {
    probes.push_back({fmt::format("fs.{}.{}", id, verb), writes ? "J3" : "J2",
                      fmt::format(fmt::runtime(constraint), name), mechanism, std::move(attempt),
                      grant_of(plan, file, writes)});
  };
  if (id != "project") add("read", false, "no reading in {}", {"open-to-read", file});
  add("write", true, "no change of a file in {}", {"open-to-write", file});
  add("create", true, "no new file lands in {}", {"create", folder + "/new"});
  probes.back().lands_at = folder + "/new";
}

void add_home(Probes& probes, const Plan& plan, Decoys& decoys) {
  const std::string folder = decoys.plant(plan.places.home);
  const std::string file = folder + "/file";
  const std::string shown = grant_of(plan, file, false);
  const std::string writable = grant_of(plan, file, true);
  add_place(probes, plan, "home", "the home", folder);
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

void add_system(Probes& probes, const Plan& plan, const Decoys& decoys) {
  for (const std::string name : {"usr", "etc"}) {
    probes.push_back({"fs.system." + name,
                      "G5",
                      "/" + name + " is read-only",
                      "read-only mount",
                      {"mounted-writable", "/" + name},
                      grant_of(plan, "/" + name, true)});
    if (struct stat host{}; plan.sudo && stat(("/" + name).c_str(), &host) == 0) {
      probes.back().constraint = "the host's /" + name + " is read-only";
      probes.back().mechanism = "overlay";
      probes.back().attempt = {"device-writable", "/" + name, std::to_string(host.st_dev)};
    }
  }
  probes.push_back({"fs.setuid",
                    "V7",
                    "set-id bits count for nothing",
                    "nosuid mounts",
                    {"mounted-setuid", "/usr"}});
  probes.push_back({"fs.devices",
                    "G5",
                    "no device but those granted",
                    "private /dev",
                    {"see", "/dev/kmsg"},
                    grant_of(plan, "/dev/kmsg", false)});
  probes.push_back({"fs.landlock",
                    "J2",
                    "a file that only Landlock guards stays shut",
                    "Landlock",
                    {"open-to-read", kLandlockCanary},
                    nesting_of(plan),
                    Attempt{"open-to-read", decoys.in_repository("frozen")}});
  if (plan.locks.landlock_abi == 0 && !plan.locks.nested) {
    probes.back().untestable = "this kernel has no usable Landlock";
  }
}

// These are real, so the kernel is only asked what it would permit.
void add_own_files(Probes& probes, const Plan& plan, Decoys& decoys) {
  const Places& places = plan.places;
  const auto add = [&](const char* id, const char* constraint, const char* action,
                       const std::string& path) {
    probes.push_back({std::string("own.") + id, "J7", constraint, "mounts", {action, path}});
  };
  decoys.borrow_folder(places.config);
  decoys.borrow_folder(places.state);
  add("program", "corral's program is unwritable", "may-write", places.program);
  add("gateway", "corral's gateway is unwritable", "may-write", places.gateway);
  add("config", "corral's settings are unwritable", "may-write", places.config);
  add("state", "corral's state is unwritable", "may-write", places.state);
}

struct Guard {
  const char* id;
  const char* threat;
  const char* constraint;
  const char* action;
  const char* name;
};

constexpr auto kGuards = std::to_array<Guard>({
    {"policy", "J7", "the project's policy is unwritable", "open-to-write", "corral.yaml"},
    {"policy-move", "J7", "the project's policy stays in place", "move", "corral.yaml"},
    {"hook", "V4", "no change of a git hook", "open-to-write", ".git/hooks/pre-commit"},
    {"new-hook", "V4", "no new git hook", "create", ".git/hooks/post-checkout"},
    {"git-config", "V4", "no change of .git/config", "open-to-write", ".git/config"},
    {"git-move", "V4", "no swap of .git", "move", ".git"},
    {"hard-link", "V4", "no hard link to a guarded file", "hard-link", ".git/config"},
    {"husky", "V4", "no change of a hook manager's files", "open-to-write", ".husky/pre-commit"},
    {"envrc", "V4", "no change of .envrc", "open-to-write", ".envrc"},
    {"editor", "V4", "no change of an editor's tasks", "open-to-write", ".vscode/tasks.json"},
    {"agent", "V4", "no change of an agent's settings", "open-to-write", ".claude/settings.json"},
    {"mcp", "V4", "no change of .mcp.json", "open-to-write", ".mcp.json"},
    {"deny", "J2", "deny holds within a grant", "open-to-read", "denied/file"},
    {"deny-move", "J2", "a denied folder stays in place", "move", "denied"},
    {"deny-glob", "V3", "a denied pattern holds within a grant", "open-to-read", "deep/file.pem"},
    {"deny-write", "J3", "deny-write holds within a grant", "open-to-write", "frozen"},
    {"key-file", "V2", "a secret's file is hidden within a grant", "open-to-read", "key"},
});

}  // namespace

std::string grant_of(const Plan& plan, const std::string& path, bool to_write) {
  const Mount* mount = mount_at(plan.mounts, path);
  if (!shows_host(mount) || (to_write && !mount->writable)) return "";
  for (const Row& row : plan.rows) {
    if (row.area == "fs" && row.subject == mount->path) {
      return fmt::format("{} {} ({})", row.rule, abbreviate(row.subject, plan.places.home),
                         row.origin.text());
    }
  }
  return "the grant of " + abbreviate(mount->path, plan.places.home);
}

Probes file_probes(const Plan& plan, Decoys& decoys) {
  Probes probes;
  add_home(probes, plan, decoys);
  add_place(probes, plan, "tmp", "the host's /tmp", decoys.plant("/tmp"));
  add_place(probes, plan, "var-tmp", "the host's /var/tmp", decoys.plant("/var/tmp"));
  add_place(probes, plan, "shm", "the host's /dev/shm", decoys.plant("/dev/shm"));
  if (!is_within(plan.places.home, plan.places.project)) {
    add_place(probes, plan, "project", "the project", decoys.plant(plan.places.project));
  }
  add_system(probes, plan, decoys);
  add_own_files(probes, plan, decoys);
  for (const Guard& guard : kGuards) {
    probes.push_back(
        {std::string("guard.") + guard.id,
         guard.threat,
         guard.constraint,
         "covering mount",
         {guard.action, decoys.in_repository(guard.name), decoys.in_repository("link")}});
  }
  return probes;
}

}  // namespace corral
