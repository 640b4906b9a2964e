#include "host/linux/id_map.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>

#include "base/error.h"

namespace corral::host {
namespace {

// Above the ranges that useradd, subuid and systemd hand out.
constexpr uid_t kFirstUnassignedId = 1'900'000'000;

// Everyone else keeps their id: a file whose owner is unmapped could not even be removed.
std::string owner_map(uid_t owner) {
  std::string map = fmt::format("{} {} 1\n", owner, unprivileged_id());
  if (owner >= kFirstUnassignedId) return map;
  if (owner > 0) map += fmt::format("0 0 {}\n", owner);
  return map + fmt::format("{0} {0} {1}\n", owner + 1, kFirstUnassignedId - owner - 1);
}

// A user namespace can be made only with a process in it. This one exits at once, and serves
// until it is reaped.
Fd make_mapping(uid_t user, gid_t group) {
  alignas(16) std::array<char, 16384> stack;
  const pid_t holder = clone([](void*) { return 0; }, stack.data() + stack.size(),
                             CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | SIGCHLD, nullptr);
  if (holder < 0) return {};
  Fd mapping;
  int code = 0;
  try {
    write_id_maps(std::to_string(holder), owner_map(user), owner_map(group));
    mapping.reset(open(fmt::format("/proc/{}/ns/user", holder).c_str(), O_RDONLY | O_CLOEXEC));
    code = errno;
  } catch (const SystemError& error) {
    code = error.code();  // as for root of a container that has no ids to spare
  }
  waitpid(holder, nullptr, 0);
  errno = code;
  return mapping;
}

}  // namespace

uid_t unprivileged_id() {
  static const uid_t kId = kFirstUnassignedId + getpid();
  return kId;
}

bool map_owner(int tree) {
  static std::map<std::pair<uid_t, gid_t>, Fd> mappings;
  struct stat status {};
  if (fstat(tree, &status) < 0) return false;
  Fd& mapping = mappings[{status.st_uid, status.st_gid}];
  if (!mapping) mapping = make_mapping(status.st_uid, status.st_gid);
  mount_attr change{};
  change.attr_set = MOUNT_ATTR_IDMAP;
  change.userns_fd = mapping.get();
  return mapping &&
         mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) == 0;
}

void write_id_maps(std::string_view process, const std::string& users, const std::string& groups) {
  const auto write_map = [&](const char* name, const std::string& text) {
    const Fd file(open(fmt::format("/proc/{}/{}", process, name).c_str(), O_WRONLY | O_CLOEXEC));
    if (!file || !write_all(file.get(), text)) throw_errno("write the user namespace's", name);
  };
  if (geteuid() != 0) write_map("setgroups", "deny");
  write_map("uid_map", users);
  write_map("gid_map", groups);
}

}  // namespace corral::host
