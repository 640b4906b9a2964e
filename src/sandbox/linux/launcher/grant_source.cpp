#include "sandbox/linux/launcher/grant_source.h"

#include <sched.h>
#include <unistd.h>

#include "base/children.h"
#include "sandbox/linux/init/root/sources.h"
#include "sandbox/linux/messages.h"

namespace corral::sandbox {

// An ordinary user may copy a mount only in a namespace of their own, and a child makes that.
Fd open_grant_source(const plan::GrantSpec& grant) {
  const plan::LaunchSpec spec{.identity = grant.tree.identity,
                              .mounts = {*plan::mount_at(grant.tree.mounts, grant.path)}};
  if (spec.identity.mode == plan::Identity::Mode::Mapped)
    return std::move(open_sources(spec).front());
  auto [here, there] = Channel::make_pair();
  const pid_t child = check(fork(), "start a process");
  if (child == 0) {
    try {
      check(unshare(CLONE_NEWUSER | CLONE_NEWNS), "create namespaces");
      send_message(there, InitMessage::Kind::Grant, open_sources(spec).front());
    } catch (const std::exception& failure) {
      send_failure(there, failure);
    }
    _exit(0);
  }
  there = {};
  wait_for_child(child);
  return std::move(expect_message(here, InitMessage::Kind::Grant).fds.at(0));
}

}  // namespace corral::sandbox
