#include "sandbox/linux/launcher/sudo/underlay.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "host/kernel_tables.h"
#include "host/system_parts.h"
#include "sandbox/linux/launcher/sudo/host_tree.h"
#include "sandbox/private_folder.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kMaxCopiedBytes = 64 << 20;
constexpr std::size_t kFoldersPerReport = 10'000;

constexpr std::array kPackageDatabases = {"/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite",
                                          "/var/lib/pacman/local", "/lib/apk/db/installed"};

// The rest of the host's /var stays out of sight, as in any run.
constexpr std::array kPackageState = {"/var/lib/dpkg",
                                      "/var/lib/apt/extended_states",
                                      "/var/cache/debconf",
                                      "/var/lib/ucf",
                                      "/var/lib/pam",
                                      "/var/lib/shells.state",
                                      "/var/lib/sgml-base",
                                      "/var/lib/xml-core",
                                      "/var/lib/systemd/deb-systemd-helper-enabled"};

struct MadeFile {
  const char* path;
  const char* text;
  mode_t mode = 0644;
};

// A server that the host has installed comes without its data, and without any settings that are
// closed to other users.
constexpr const char* kServiceScript = R"sh(#!/bin/sh
[ "$(id -u)" = 0 ] && case "$1 $2" in
  "postgresql start" | "postgresql restart")
    pg_lsclusters -h 2>/dev/null | while read -r version name port _; do
      data=$(pg_conftool -s "$version" "$name" show data_directory) || continue
      [ ! -e "$data" ] || continue
      echo "corral: the host's cluster $version/$name stays outside, so this one starts empty" >&2
      rm -r "/etc/postgresql/$version/$name"
      pg_createcluster -p "$port" "$version" "$name" >/dev/null
    done ;;
  "redis-server start" | "redis-server restart")
    if [ -x /etc/init.d/redis-server ]; then
      mkdir -p /etc/redis /var/lib/redis /var/log/redis
      if [ ! -e /etc/redis/redis.conf ]; then
        echo "corral: the host's redis.conf stays outside, so Redis starts with its defaults" >&2
        printf '%s\n' 'bind 127.0.0.1 -::1' 'daemonize yes' 'pidfile /run/redis/redis-server.pid' \
          'logfile /var/log/redis/redis-server.log' 'dir /var/lib/redis' >/etc/redis/redis.conf
      fi
    fi ;;
esac
exec /usr/sbin/service "$@"
)sh";

constexpr auto kMadeFiles = std::to_array<MadeFile>({
    {"/etc/apt/apt.conf.d/00corral",
     "// There is no other user to download as.\nAPT::Sandbox::User \"root\";\n"},
    {"/etc/dpkg/dpkg.cfg.d/corral", "# The layer is never synced.\nforce-unsafe-io\n"},
    {"/usr/sbin/policy-rc.d", "#!/bin/sh\n# An install starts no service.\nexit 101\n", 0755},
    {"/etc/postgresql-common/createcluster.d/corral.conf",
     "# Every process here is one user's, so a peer's id tells nothing.\n"
     "initdb_options = '--username=postgres --auth-local=trust --auth-host=scram-sha-256'\n"},
    {"/usr/local/sbin/service", kServiceScript, 0755},
});

// Each run mounts its own over these.
bool is_made_per_run(std::string_view path) {
  return path == "/etc/resolv.conf" || path == "/etc/hosts";
}

std::string helper_path(const plan::LaunchSpec& spec, std::string_view name) {
  return join_path(parent_of(spec.locations.gateway), name);
}

void put_file(int top, std::string_view path, std::string_view text, mode_t mode) {
  const Fd folder = make_private_folder(top, parent_of(path));
  replace_file(folder.get(), std::string(name_of(path)), text, mode);
}

void copy_from_host(const std::string& path, int top) {
  make_private_folder(top, parent_of(path));
  walk_host(path, HostEntries::All, kWholeDepth, [&](const HostEntry& entry) {
    copy_entry(entry, top);
    return true;
  });
}

// The host's own files in the folders that cannot have it as a layer.
void walk_split_folders(const plan::LaunchSpec& spec,
                        const std::function<void(const HostEntry&)>& visit) {
  const std::vector<std::string> points = host::own_mount_points();
  for (const plan::Mount& mount : spec.mounts) {
    if (mount.kind != plan::Mount::Kind::Installable || !plan::lies_on_host(mount.path) ||
        !host::is_split(mount.path, points)) {
      continue;
    }
    walk_host(mount.path, HostEntries::All, 1, [&](const HostEntry& entry) {
      visit(entry);
      return true;
    });
  }
}

std::string skeleton_name(const plan::LaunchSpec& spec) {
  HostStamp stamp;
  stamp.add(host_packages_stamp());
  for (const plan::Mount& mount : spec.mounts) {
    if (mount.kind == plan::Mount::Kind::Installable) stamp.add(mount.path);
  }
  walk_split_folders(spec, [&](const HostEntry& entry) {
    stamp.add(entry.path);
    if (!S_ISDIR(entry.status.st_mode)) stamp.add(entry.path, entry.status);
  });
  // Where programs arrive without a package manager.
  for (const auto& [top, depth] :
       {std::pair{"/usr/local", 3}, {"/usr/lib/node_modules", 0}, {"/opt", 0}}) {
    walk_host(top, HostEntries::Folders, depth, [&](const HostEntry& entry) {
      stamp.add(entry.path, entry.status);
      return true;
    });
  }
  return "skeleton-" + stamp.text();
}

// Packages' scripts expect the folders that the host's packages made.
void make_var(int top) {
  struct stat system {};
  check(stat("/usr", &system), "look at /usr");
  for (const char* path : {"/var/lib", "/var/cache", "/var/log", "/var/spool"}) {
    make_private_folder(top, path);
    walk_host(path, HostEntries::Folders, 2, [&](const HostEntry& entry) {
      if (entry.status.st_uid == system.st_uid) copy_entry(entry, top);
      return entry.status.st_uid == system.st_uid;
    });
  }
  for (const char* path : {"/var/tmp", "/var/backups", "/var/local", "/var/mail", "/var/opt"}) {
    make_private_folder(top, path);
  }
  make_private_link(top, "/var/run", "/run");
  make_private_link(top, "/var/lock", "/run");
  for (const char* path : kPackageState) copy_from_host(path, top);
}

void fill_skeleton(const plan::LaunchSpec& spec, int top) {
  report("preparing sudo, once for this state of the host's packages");
  walk_split_folders(spec, [&](const HostEntry& entry) { copy_entry(entry, top); });
  const std::vector<std::string> points = host::own_mount_points();
  std::size_t count = 0;
  for (const plan::Mount& mount : spec.mounts) {
    if (mount.kind != plan::Mount::Kind::Installable || !plan::lies_on_host(mount.path) ||
        host::is_split(mount.path, points)) {
      continue;
    }
    walk_host(mount.path, HostEntries::Folders, kWholeDepth, [&](const HostEntry& entry) {
      copy_entry(entry, top);
      if (++count % kFoldersPerReport == 0) report(fmt::format("  {} folders so far", count));
      return true;
    });
  }
  make_var(top);
  report(fmt::format("sudo is ready: {} folders can take installs", count));
}

std::string with_own_parts(HostStamp stamp, const plan::LaunchSpec& spec) {
  for (const auto& [path, text] : spec.sudo.value().own_files) stamp.add(path + text);
  stamp.add_file(helper_path(spec, "corral-sudo"));
  stamp.add_file(helper_path(spec, "corral-sudo.so"));
  return "settings-" + stamp.text();
}

std::string image_settings_name(const plan::LaunchSpec& spec) {
  HostStamp stamp;
  stamp.add(spec.image.value());
  return with_own_parts(stamp, spec);
}

std::string settings_name(const plan::LaunchSpec& spec) {
  HostStamp stamp;
  walk_host("/etc", HostEntries::All, kWholeDepth, [&](const HostEntry& entry) {
    if (!S_ISDIR(entry.status.st_mode) && !is_made_per_run(entry.path)) {
      stamp.add(entry.path, entry.status);
    }
    return true;
  });
  return with_own_parts(stamp, spec);
}

// useradd needs a shadow file, and the host's is secret. Nobody has a password in this one.
void make_shadow(int top, const std::string& accounts, const char* path, std::string_view rest) {
  const std::string text = read_file(accounts, kMaxCopiedBytes, top).value_or("");
  std::string shadow;
  for (const std::string_view line : split(text, '\n')) {
    shadow.append(line.substr(0, line.find(':'))).append(rest);
  }
  put_file(top, path, shadow, 0640);
}

void install_helper(const plan::LaunchSpec& spec, int top, std::string_view name,
                    const char* place) {
  const std::string path = helper_path(spec, name);
  const auto bytes = read_file(path, kMaxCopiedBytes);
  if (!bytes) throw Error(path + " cannot be read", {{"fix", "install corral again"}});
  put_file(top, place, *bytes, 0755);
}

void fill_own_parts(const plan::LaunchSpec& spec, int top) {
  for (const char* path : {"/etc/resolv.conf", "/etc/hosts"}) put_file(top, path, "", 0644);
  for (const auto& [path, text] : spec.sudo.value().own_files) put_file(top, path, text, 0644);
  // They are for Debian's tools, and their folders would hide the links of another system.
  if (!spec.image || open_no_links(AT_FDCWD, *spec.image + "/etc/dpkg", O_PATH)) {
    for (const MadeFile& file : kMadeFiles) put_file(top, file.path, file.text, file.mode);
  }
  install_helper(spec, top, "corral-sudo", host::kSudoProgram);
  install_helper(spec, top, "corral-sudo.so", plan::kSudoLibrary);
  make_private_link(top, "/usr/bin/sudo", host::kSudoProgram);
}

void fill_settings(const plan::LaunchSpec& spec, int top) {
  copy_from_host("/etc", top);
  fill_own_parts(spec, top);
  make_shadow(top, "etc/passwd", "/etc/shadow", ":*:19000:0:99999:7:::\n");
  make_shadow(top, "etc/group", "/etc/gshadow", ":*::\n");
}

}  // namespace

const Underlay kSkeleton{skeleton_name, fill_skeleton};
const Underlay kSettings{settings_name, fill_settings};
const Underlay kImageSettings{image_settings_name, fill_own_parts};

std::string host_packages_stamp() {
  HostStamp stamp;
  for (const char* path : kPackageDatabases) stamp.add_file(path);
  return stamp.text();
}

}  // namespace corral::sandbox
