#include "sandbox/linux/init/root/overlay.h"

#include <sys/mount.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace corral::sandbox {
namespace {

// A path of the folder's own could be too long for an option, or hold a colon.
std::string overlay_name(int folder) {
  return "/proc/self/fd/" + std::to_string(folder);
}

}  // namespace

Fd new_overlay(std::span<const int> lower, int upper, int work, std::string_view what) {
  constexpr std::string_view kAction = "mount an overlay for";
  std::vector<std::string> names;
  for (const int folder : lower) names.push_back(overlay_name(folder));
  const Fd context(check(fsopen("overlay", FSOPEN_CLOEXEC), kAction, what));
  const auto set = [&](const char* key, const std::string& value) {
    check(fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0), kAction, what);
  };
  set("lowerdir", join(names, ":"));
  set("upperdir", overlay_name(upper));
  set("workdir", overlay_name(work));
  set("index", "off");  // or the layers are busy until the kernel has freed the last run's mount
  for (const char* flag : {"userxattr", "volatile"}) {
    check(fsconfig(context.get(), FSCONFIG_SET_FLAG, flag, nullptr, 0), kAction, what);
  }
  check(fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), kAction, what);
  return Fd(check(fsmount(context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV),
                  kAction, what));
}

}  // namespace corral::sandbox
