#include "sandbox/linux/command/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/test_switches.h"
#include "host/linux/landlock_abi.h"
#include "plan/grant.h"

namespace corral::sandbox {
namespace {

std::uint64_t handled_rights(const plan::Locks& locks) {
  return host::landlock::kAllOfAbi2 | (locks.landlock_abi >= 3 ? host::landlock::kTruncate : 0) |
         (locks.landlock_abi >= 5 ? host::landlock::kDeviceIoctl : 0) |
         (locks.landlock_sockets ? host::landlock::kConnectUnix : 0);
}

std::uint64_t rights_of(const plan::Mount& mount) {
  constexpr std::uint64_t kRead = host::landlock::kReadFile | host::landlock::kExecute;
  constexpr std::uint64_t kWrite = host::landlock::kWriteFile | host::landlock::kTruncate;
  switch (mount.kind) {
    case plan::Mount::Kind::Socket:
      return host::landlock::kConnectUnix;
    case plan::Mount::Kind::Device:
    case plan::Mount::Kind::Terminals:
      return host::landlock::kReadFile | kWrite | host::landlock::kDeviceIoctl;
    default:
      if (mount.shape != FileKind::Folder) return kRead | (mount.writable ? kWrite : 0);
      return mount.writable ? host::landlock::kAllOfAbi2 | kWrite
                            : kRead | host::landlock::kReadFolder;
  }
}

}  // namespace

Fd make_landlock_ruleset(const plan::Locks& locks) {
  if (locks.landlock_abi == 0 || is_dropped("landlock")) return {};
  Fd ruleset = host::landlock::make_ruleset(
      handled_rights(locks),
      locks.landlock_abi >= 6 ? host::landlock::kScopeAbstractSocketsAndSignals : 0);
  if (!ruleset) throw_errno("make a Landlock ruleset");
  return ruleset;
}

void add_landlock_rules(const Fd& ruleset, const plan::LaunchSpec& spec, const Root& root) {
  if (!ruleset) return;
  const std::uint64_t handled = handled_rights(spec.locks);
  const auto allow = [&](int file, std::uint64_t rights, std::string_view path) {
    const landlock_path_beneath_attr rule{rights & handled, file};
    if (rule.allowed_access == 0) return;
    check(syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
          "add a Landlock rule for", path);
  };
  allow(root.top(), host::landlock::kReadFolder, "/");
  for (std::size_t index = 0; index < spec.mounts.size(); ++index) {
    const plan::Mount& mount = spec.mounts[index];
    // Landlock cannot take away from a grant, so the covers are the mounts' job alone.
    if (mount.is_cover() || root.mounted(index) < 0) continue;
    allow(root.mounted(index), rights_of(mount), mount.path);
  }
  // These are the root's own, and hold nothing of the host's until `corral allow` mounts it there.
  const auto allow_later = [&](const std::string& folder, bool writable) {
    const Fd opened = open_no_links(root.top(), folder, O_PATH);
    allow(check(opened.get(), "open", folder), rights_of({.writable = writable}), folder);
  };
  for (const auto& [folder, writable] : plan::ruled_folders(spec))
    allow_later(folder.substr(1), writable);
  for (std::size_t number = 0; number < plan::kSpareFolders; ++number)
    allow_later(spare_folder(number), true);
}

void enforce_landlock(const Fd& ruleset) {
  if (!ruleset) return;
  check(syscall(SYS_landlock_restrict_self, ruleset.get(), 0), "enforce the Landlock rules");
  if (Fd(open(kLandlockCanary, O_RDONLY | O_CLOEXEC)))
    throw Error("the Landlock rules were accepted but are not in force");
  if (errno != EACCES) throw_errno("try the Landlock rules on", kLandlockCanary);
}

}  // namespace corral::sandbox
