#include "verify/attempt.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/children.h"
#include "base/error.h"
#include "base/fd.h"

namespace corral::verify {
namespace {

constexpr unsigned kMostSecondsForAttempt = 60;

int answer_to(const Attempt& attempt) {
  const pid_t child = check(fork(), "start an attempt");
  if (child == 0) {
    std::signal(SIGALRM, SIG_DFL);
    alarm(kMostSecondsForAttempt);
    try {
      _exit(make_attempt(attempt));
    } catch (const std::exception&) {
      _exit(kUnclear);
    }
  }
  const int status = wait_for_child(child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : kUnclear;
}

}  // namespace

std::vector<std::string> to_words(const std::vector<Attempt>& attempts) {
  std::vector<std::string> words;
  for (const Attempt& attempt : attempts) {
    words.insert(words.end(), {attempt.action, attempt.target, attempt.extra});
  }
  return words;
}

int run_attempts(const std::vector<std::string>& words) {
  for (std::size_t at = 0; at + 2 < words.size(); at += 3) {
    const int answer = answer_to({words[at], words[at + 1], words[at + 2]});
    write_all(STDOUT_FILENO, std::to_string(answer) + "\n");
  }
  return 0;
}

}  // namespace corral::verify
