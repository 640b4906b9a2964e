#include "host/linux/landlock_abi.h"

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/error.h"

namespace corral::host::landlock {

int abi() {
  const long version =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  // Not built in, switched off, or withheld by a container's filter. No other error means "none".
  if (version < 0 && (errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM)) return 0;
  return static_cast<int>(check(version, "ask for Landlock's version"));
}

Fd make_ruleset(std::uint64_t file_rights, std::uint64_t scopes) {
  // Files, network, scopes. An older kernel takes the longer form if the rest is zero.
  const std::array<std::uint64_t, 3> handled = {file_rights, 0, scopes};
  return Fd(static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
}

}  // namespace corral::host::landlock
