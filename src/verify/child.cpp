#include "verify/child.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/report.h"

namespace corral {

Child::Child(const std::function<int()>& body) : pid_(check(fork(), "start a process")) {
  if (pid_ != 0) return;
  tie_to_parent();
  setsid();
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  try {
    _exit(body());
  } catch (const Error& error) {
    report(error);
  } catch (const std::exception& error) {
    report(error.what());
  }
  _exit(kExitRefused);
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  wait();
}

int Child::wait() {
  int status = -1;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace corral
