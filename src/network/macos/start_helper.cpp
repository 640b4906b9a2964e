#include <fcntl.h>
#include <spawn.h>

#include <csignal>

#include "base/children.h"
#include "base/error.h"
#include "network/system_calls.h"

namespace corral::network {
namespace {

void place_descriptors(posix_spawn_file_actions_t& actions, const std::vector<int>& descriptors) {
  int place = 0;
  for (const int descriptor : descriptors) {
    if (descriptor < 0) {
      posix_spawn_file_actions_addopen(&actions, place++, "/dev/null", O_RDWR, 0);
    } else {
      posix_spawn_file_actions_adddup2(&actions, descriptor, place++);
    }
  }
}

void reset_signals(posix_spawnattr_t& attributes, bool own_session, int flags) {
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  flags |= POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
  posix_spawnattr_setflags(&attributes,
                           static_cast<short>(own_session ? flags | POSIX_SPAWN_SETSID : flags));
}

}  // namespace

pid_t start_helper(const HelperProgram& program) {
  const std::vector<char*> words = null_terminated(program.words);
  const std::vector<char*> environment = null_terminated(program.environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  place_descriptors(actions, program.descriptors);
  posix_spawn_file_actions_addchdir_np(&actions, "/");
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  reset_signals(attributes, program.own_session, POSIX_SPAWN_CLOEXEC_DEFAULT);
  pid_t helper = 0;
  const int error =
      posix_spawn(&helper, words[0], &actions, &attributes, words.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("start " + program.words[0], error);
  return helper;
}

}  // namespace corral::network
