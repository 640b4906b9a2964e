#include "base/children.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/report.h"

namespace corral {

std::vector<char*> null_terminated(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void exit_with(const std::function<int()>& work) {
  try {
    _exit(work());
  } catch (const Error& error) {
    report(error);
  } catch (const std::exception& error) {
    report(error.what());
  }
  _exit(kExitRefused);
}

int wait_for_child(pid_t child) {
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

int shell_status(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                : kExitSignalBase + WTERMSIG(wait_status);
}

}  // namespace corral
