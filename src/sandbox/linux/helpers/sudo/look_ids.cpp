// Preloaded by sudo: a process believes that it is root until it gives that up. No lock rests on
// this library, which runs with the command's own rights.

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "plan/sudo.h"
#include "sandbox/linux/helpers/replaces.h"

namespace corral::sandbox::look {
namespace {

constexpr uid_t kSame = static_cast<uid_t>(-1);

struct Ids {
  uid_t real = 0;
  uid_t effective = 0;
  uid_t saved = 0;

  int set(uid_t new_real, uid_t new_effective, uid_t new_saved) {
    if (new_real != kSame) real = new_real;
    if (new_effective != kSame) effective = new_effective;
    if (new_saved != kSame) saved = new_saved;
    return 0;
  }

  int get(uid_t* real_id, uid_t* effective_id, uid_t* saved_id) const {
    *real_id = real;
    *effective_id = effective;
    *saved_id = saved;
    return 0;
  }
};

Ids users;
Ids groups;

// The programs that another user starts see the one real id, which owns their files. A database
// server checks that. This may run between fork and exec, so it allocates nothing.
int set_users(uid_t real, uid_t effective, uid_t saved) {
  users.set(real, effective, saved);
  char* preload = std::getenv("LD_PRELOAD");
  char* own = preload == nullptr ? nullptr : std::strstr(preload, plan::kSudoLibrary);
  if (own != nullptr && users.real != 0 && users.effective != 0) {
    std::memset(own, ' ', std::strlen(plan::kSudoLibrary));
  }
  return 0;
}

// It trusts only a file of root's or its own, and every file here is the real user's.
bool checks_pid_files() {
  return std::strcmp(program_invocation_short_name, "start-stop-daemon") == 0;
}

}  // namespace

// `service` starts an init script through `env -i`, and the script must still seem to be root's.
CORRAL_REPLACES(int, execvp, (const char* program, char* const* words)) {
  constexpr std::size_t kMostVariables = 256;
  std::size_t count = 0;
  while (environ != nullptr && environ[count] != nullptr) ++count;
  if (users.effective != 0 || count > kMostVariables || std::getenv("LD_PRELOAD") != nullptr)
    return execvpe(program, words, environ);
  std::array<char, PATH_MAX> preload{};
  std::snprintf(preload.data(), preload.size(), "LD_PRELOAD=%s", plan::kSudoLibrary);
  std::array<char*, kMostVariables + 2> variables{preload.data()};
  std::copy_n(environ, count, &variables[1]);
  return execvpe(program, words, variables.data());
}

CORRAL_REPLACES(uid_t, getuid, ()) {
  return checks_pid_files() ? static_cast<uid_t>(syscall(SYS_getuid)) : users.real;
}
CORRAL_REPLACES(uid_t, geteuid, ()) {
  return users.effective;
}
CORRAL_REPLACES(gid_t, getgid, ()) {
  return checks_pid_files() ? static_cast<gid_t>(syscall(SYS_getgid)) : groups.real;
}
CORRAL_REPLACES(gid_t, getegid, ()) {
  return groups.effective;
}
CORRAL_REPLACES(int, getresuid, (uid_t * real, uid_t* effective, uid_t* saved)) {
  return users.get(real, effective, saved);
}
CORRAL_REPLACES(int, getresgid, (gid_t * real, gid_t* effective, gid_t* saved)) {
  return groups.get(real, effective, saved);
}
CORRAL_REPLACES(int, getgroups, (int size, gid_t* list)) {
  if (size > 0) *list = groups.effective;
  return 1;
}

CORRAL_REPLACES(int, setuid, (uid_t id)) {
  return set_users(id, id, id);
}
CORRAL_REPLACES(int, seteuid, (uid_t id)) {
  return set_users(kSame, id, kSame);
}
CORRAL_REPLACES(int, setreuid, (uid_t real, uid_t effective)) {
  return set_users(real, effective, effective);
}
CORRAL_REPLACES(int, setresuid, (uid_t real, uid_t effective, uid_t saved)) {
  return set_users(real, effective, saved);
}
CORRAL_REPLACES(int, setgid, (gid_t id)) {
  return groups.set(id, id, id);
}
CORRAL_REPLACES(int, setegid, (gid_t id)) {
  return groups.set(kSame, id, kSame);
}
CORRAL_REPLACES(int, setregid, (gid_t real, gid_t effective)) {
  return groups.set(real, effective, effective);
}
CORRAL_REPLACES(int, setresgid, (gid_t real, gid_t effective, gid_t saved)) {
  return groups.set(real, effective, saved);
}

}  // namespace corral::sandbox::look
