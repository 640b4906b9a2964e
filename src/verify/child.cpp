#include "verify/child.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/children.h"
#include "base/error.h"

namespace corral::verify {

Child::Child(const std::function<int()>& body) : pid_(check(fork(), "start a process")) {
  if (pid_ != 0) return;
  tie_to_parent();
  setsid();
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  exit_with(body);
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  wait();
}

int Child::wait() {
  const int status = wait_for_child(std::exchange(pid_, 0));
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace corral::verify
