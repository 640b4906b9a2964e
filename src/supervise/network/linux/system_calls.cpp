#include "supervise/network/system_calls.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "base/error.h"

namespace corral {
namespace {

constexpr int kKeepAliveSeconds = 60;

std::vector<char*> null_terminated(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void place_descriptors(posix_spawn_file_actions_t& actions, const std::vector<int>& descriptors) {
  int place = 0;
  for (const int descriptor : descriptors) {
    if (descriptor < 0) {
      posix_spawn_file_actions_addopen(&actions, place++, "/dev/null", O_RDWR, 0);
    } else {
      posix_spawn_file_actions_adddup2(&actions, descriptor, place++);
    }
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, place);
}

void reset_signals(posix_spawnattr_t& attributes, bool own_session) {
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  const int flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
  posix_spawnattr_setflags(&attributes,
                           static_cast<short>(own_session ? flags | POSIX_SPAWN_SETSID : flags));
}

}  // namespace

Fd open_tcp_socket(int family) {
  return Fd(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

Fd accept_tcp_socket(int listener) {
  return Fd(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

void keep_alive(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &kKeepAliveSeconds, sizeof kKeepAliveSeconds);
  setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

void hide_own_memory() {
  check(prctl(PR_SET_DUMPABLE, 0), "forbid core dumps");
}

pid_t start_helper(const HelperProgram& program) {
  const std::vector<char*> words = null_terminated(program.words);
  const std::vector<char*> environment = null_terminated(program.environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  place_descriptors(actions, program.descriptors);
  posix_spawn_file_actions_addchdir_np(&actions, "/");
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  reset_signals(attributes, program.own_session);
  pid_t helper = 0;
  const int error =
      posix_spawn(&helper, words[0], &actions, &attributes, words.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("start " + program.words[0], error);
  return helper;
}

int end_helper(pid_t helper) {
  kill(helper, SIGKILL);
  int status = 0;
  while (waitpid(helper, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

}  // namespace corral
