#include <fmt/format.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "plan/containers.h"
#include "plan/network.h"
#include "sandbox/linux/engine/layout.h"
#include "sandbox/linux/helpers/engine/parts.h"

namespace corral::sandbox::engine {
namespace {

// The sandbox has one cgroup, no keyring and no journal.
constexpr const char* kContainersConf = R"([containers]
cgroups = "no-conmon"
cgroupns = "host"
keyring = false
log_driver = "k8s-file"
netns = "bridge"
pids_limit = 0
default_sysctls = ["net.ipv4.ip_unprivileged_port_start=0", "net.ipv4.ping_group_range=0 65535"]
default_capabilities = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE",
  "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT", "MKNOD", "AUDIT_WRITE"]

[network]
network_backend = "netavark"
network_config_dir = "{1}/networks"

[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
image_copy_tmp_dir = "{1}/temporary"
image_default_format = "v2s2"
runtime = "crun"
tmp_dir = "{0}/libpod"

[engine.runtimes]
crun = ["{0}/crun"]
)";

constexpr const char* kStorageConf = R"([storage]
driver = "overlay"
runroot = "{0}/run"
graphroot = "{1}/graph"

[storage.options]
additionalimagestores = [{2}]
)";

// As Docker has them.
constexpr const char* kRegistriesConf = R"(unqualified-search-registries = ["docker.io"]
[[registry]]
location = "localhost"
insecure = true
[[registry]]
location = "127.0.0.1"
insecure = true
)";

void write_trust(const host::Environment& environment) {
  std::string lines;
  for (const auto& [name, value] : environment) {
    if (value == plan::kCaBundlePath) lines += name + "\n";
  }
  store_file(kTrustFile, lines);
}

}  // namespace

host::Environment write_settings(const std::string& crun) {
  const std::string own = kOwnFolder;
  const std::string store = own + kOwnStore;
  const std::string borrowed = own + kBorrowedStore + "/graph";
  host::Environment environment = host::host_environment();
  write_trust(environment);
  const auto write = [&](const char* variable, const std::string& name, const std::string& text) {
    store_file(environment[variable] = join_path(own, name), text);
  };
  write("CONTAINERS_CONF", "containers.conf",
        fmt::format(fmt::runtime(kContainersConf), own, store));
  write("CONTAINERS_STORAGE_CONF", "storage.conf",
        fmt::format(fmt::runtime(kStorageConf), own, store,
                    has_entry(borrowed + "/overlay-images") ? '"' + borrowed + '"' : ""));
  write("CONTAINERS_REGISTRIES_CONF", "registries.conf", kRegistriesConf);
  if (!has_entry("/etc/containers/policy.json")) {
    store_file(own + "/home/.config/containers/policy.json",
               R"({"default": [{"type": "insecureAcceptAnything"}]})");
  }
  check(symlink(plan::kEngineProgram, kRuntimeLink) | symlink(crun.c_str(), kRealRuntimeLink),
        "link crun");
  remove_tree(make_folders(store).get(), "temporary");
  make_folders(environment["TMPDIR"] = store + "/temporary");
  make_folders(environment["HOME"] = own + "/home");
  make_folders("/run/lock");
  environment["BUILDAH_RUNTIME"] = kRuntimeLink;
  environment["PATH"] += ":/usr/sbin:/sbin";
  return environment;
}

}  // namespace corral::sandbox::engine
