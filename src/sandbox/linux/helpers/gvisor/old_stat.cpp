// Preloaded under a gVisor that refuses AT_NO_AUTOMOUNT, as Debian 12's does. ls and stat pass it.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/linux/helpers/replaces.h"

namespace corral::sandbox::old_stat {

CORRAL_REPLACES(long, statx,
                (int folder, const char* name, int flags, unsigned mask, void* status)) {
  return syscall(SYS_statx, folder, name, flags & ~AT_NO_AUTOMOUNT, mask, status);
}

CORRAL_REPLACES(long, fstatat, (int folder, const char* name, void* status, int flags)) {
  return syscall(SYS_newfstatat, folder, name, status, flags & ~AT_NO_AUTOMOUNT);
}

}  // namespace corral::sandbox::old_stat
