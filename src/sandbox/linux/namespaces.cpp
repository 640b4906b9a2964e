#include "sandbox/linux/namespaces.h"

#include <fmt/format.h>
#include <grp.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/children.h"
#include "base/error.h"
#include "host/linux/id_map.h"

namespace corral::sandbox {

pid_t fork_into_namespaces(unsigned long more) {
  const unsigned long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | more;
  const auto child =
      static_cast<pid_t>(syscall(SYS_clone, flags | SIGCHLD, nullptr, nullptr, nullptr, nullptr));
  // A supervisor that has held secrets is not dumpable, and its child could not write its own id
  // maps. init closes itself again before the command starts.
  if (child == 0) prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
  return check(child, "create namespaces");
}

uid_t host_user(const plan::Identity& identity) {
  return identity.mode == plan::Identity::Mode::Mapped ? host::unprivileged_id() : geteuid();
}

void map_ids(pid_t init, const plan::Identity& identity) {
  const gid_t group =
      identity.mode == plan::Identity::Mode::Mapped ? host::unprivileged_id() : getegid();
  host::write_id_maps(std::to_string(init),
                      fmt::format("{} {} 1", identity.uid, host_user(identity)),
                      fmt::format("{} {} 1", identity.gid, group));
}

void map_ids(pid_t init, const plan::Identity& identity, const host::SubordinateIds& ids) {
  const auto start = [&](const std::string& program, unsigned own, unsigned first) {
    const std::string id = std::to_string(own);
    const std::string range = std::to_string(first);
    const std::vector<std::string> words = {program, std::to_string(init),
                                            id,      id,
                                            "1",     range,
                                            range,   std::to_string(host::SubordinateIds::kCount)};
    const std::array<char*, 1> no_variables{};
    pid_t child = 0;
    errno = posix_spawn(&child, program.c_str(), nullptr, nullptr, null_terminated(words).data(),
                        no_variables.data());
    if (errno != 0) throw_errno("run", program);
    return child;
  };
  if (wait_for_child(start(ids.map_users, identity.uid, ids.first_user)) != 0 ||
      wait_for_child(start(ids.map_groups, identity.gid, ids.first_group)) != 0) {
    throw Error("newuidmap and newgidmap did not map the subordinate ids",
                {{"see this user's ranges in", "/etc/subuid and /etc/subgid"}});
  }
}

void map_own_ids(const plan::Identity& identity) {
  host::write_id_maps("self", fmt::format("{0} {0} 1", identity.uid),
                      fmt::format("{0} {0} 1", identity.gid));
}

void assume_identity(const plan::Identity& identity) {
  if (identity.mode == plan::Identity::Mode::Same) return;
  // The root of a rootless container may not drop its groups, which are an ordinary user's.
  if (setgroups(0, nullptr) < 0 &&
      (errno != EPERM || identity.mode == plan::Identity::Mode::Mapped)) {
    throw_errno("drop root's groups");
  }
  check(setresgid(identity.gid, identity.gid, identity.gid), "change the group id");
  check(setresuid(identity.uid, identity.uid, identity.uid), "change the user id");
}

}  // namespace corral::sandbox
