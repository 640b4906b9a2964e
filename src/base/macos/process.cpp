#include "base/macos/process.h"

#include <sys/resource.h>
#include <sys/syslimits.h>
#include <sys/types.h>

#include <algorithm>

#include "base/error.h"

extern "C" int ptrace(int request, pid_t process, char* address, int data);

namespace corral {

void raise_descriptor_limit() {
  rlimit files{};
  check(getrlimit(RLIMIT_NOFILE, &files), "read the descriptor limit");
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, OPEN_MAX));
  check(setrlimit(RLIMIT_NOFILE, &files), "raise the descriptor limit");
}

void refuse_debuggers() {
  constexpr int kDenyAttach = 31;  // PT_DENY_ATTACH
  const rlimit nothing{0, 0};
  check(setrlimit(RLIMIT_CORE, &nothing), "forbid core dumps");
  check(ptrace(kDenyAttach, 0, nullptr, 0), "refuse debuggers");
}

}  // namespace corral
