#include "sandbox/linux/init/leftovers.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "sandbox/linux/engine/file_server.h"
#include "sandbox/linux/init/limits/proc.h"

namespace corral::sandbox {

std::vector<NamedProcess> processes_left_inside() {
  // Every process descends from a child of pid 1, so most runs end with this one call.
  siginfo_t child{};
  if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0) return {};
  const Proc proc;
  std::vector<NamedProcess> left;
  for (const pid_t process : proc.processes()) {
    std::string name(trim(proc.read(process, "comm")));
    const bool is_engines = keyed_number(proc.read(process, "status"), "Uid:") != getuid();
    if (name != kSpawnerName && name != kFileServerName && !is_engines)
      left.push_back({process, std::move(name)});
  }
  std::ranges::reverse(left);
  return left;
}

}  // namespace corral::sandbox
