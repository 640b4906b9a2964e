// posix_spawn can change the folder and close the other descriptors only from glibc 2.34.

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/children.h"
#include "base/error.h"
#include "network/system_calls.h"

namespace corral::network {
namespace {

// These run between fork and exec in a copy of a process with threads, so they allocate nothing.

bool place_helper_descriptors(const std::vector<int>& descriptors) {
  int place = 0;
  for (const int descriptor : descriptors) {
    const int source = descriptor < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : descriptor;
    if (source < 0 || dup2(source, place) < 0 || fcntl(place, F_SETFD, 0) < 0) return false;
    ++place;
  }
  return close_range(place, ~0U, CLOSE_RANGE_CLOEXEC) == 0;
}

void reset_helper_signals() {
  for (int number = 1; number < NSIG; ++number) static_cast<void>(std::signal(number, SIG_DFL));
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// Writes errno to `failures` if the program does not start.
[[noreturn]] void become_helper(const HelperProgram& program, char* const* words,
                                char* const* environment, int failures) {
  const int out_of_the_way =
      fcntl(failures, F_DUPFD_CLOEXEC, static_cast<int>(program.descriptors.size()));
  if (out_of_the_way >= 0 && (!program.own_session || setsid() >= 0) && chdir("/") == 0 &&
      place_helper_descriptors(program.descriptors)) {
    reset_helper_signals();
    execve(words[0], words, environment);
  }
  const char reason = static_cast<char>(errno);
  write_all(out_of_the_way < 0 ? failures : out_of_the_way, {&reason, 1});
  _exit(1);
}

}  // namespace

pid_t start_helper(const HelperProgram& program) {
  const std::vector<char*> words = null_terminated(program.words);
  const std::vector<char*> environment = null_terminated(program.environment);
  Pipe failures = make_pipe();
  // The child must not run a handler of the supervisor's.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t helper = fork();
  if (helper == 0) become_helper(program, words.data(), environment.data(), failures.writer.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  check(helper, "start", program.words[0]);

  failures.writer.reset();
  const std::string reason = read_all(failures.reader.get(), 1).value_or("");
  if (reason.empty()) return helper;
  wait_for_child(helper);
  throw SystemError("start " + program.words[0], static_cast<unsigned char>(reason[0]));
}

}  // namespace corral::network
