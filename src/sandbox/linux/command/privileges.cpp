#include "sandbox/linux/command/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/error.h"

namespace corral::sandbox {

void drop_privileges() {
  int capability = 0;
  while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0) ++capability;
  if (errno != EINVAL || capability == 0) throw_errno("empty the capability bounding set");

  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  check(syscall(SYS_capset, &header, sets.data()), "drop capabilities");
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");

  check(syscall(SYS_capget, &header, sets.data()), "read capabilities");
  const int is_final = check(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), "read the privileges");
  if ((sets[0].permitted | sets[1].permitted) != 0 || is_final != 1) {
    throw Error("privileges were dropped but are still held");
  }
}

}  // namespace corral::sandbox
