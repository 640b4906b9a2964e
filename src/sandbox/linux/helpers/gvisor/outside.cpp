#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "base/children.h"
#include "base/files.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "sandbox/execute.h"
#include "sandbox/linux/command/gvisor/bundle.h"
#include "sandbox/linux/helpers/gvisor/roles.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kMaxLogBytes = 1 << 20;
constexpr int kRunscFailed = 128;

std::string in_bundle(std::string_view name) {
  return join_path(kGvisorBundle, name);
}

// "host" is the sandbox's own network, where the supervisor serves each connect as it does for any
// command. "shared" makes gVisor look at the files afresh, and so see a cover that is put back.
[[noreturn]] void become_runsc(const std::string& runsc) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  setsid();  // what is meant for the command must not end runsc
  plan::CommandSpec command;
  command.words = {runsc,
                   "--rootless",
                   "--ignore-cgroups",
                   "--network=host",
                   "--file-access=shared",
                   "--overlay2=none",
                   "--host-uds=none",
                   "--host-fifo=none",
                   "--root=" + in_bundle("state"),
                   "--log=" + in_bundle("log"),
                   "run",
                   "--bundle=" + std::string(kGvisorBundle),
                   "--pid-file=" + in_bundle("pid"),
                   "corral-" + std::to_string(getpid())};
  execute(command);
}

// gVisor's kernel passes on what it is sent. Before it runs, there is only runsc to end.
void pass_signal(int number, pid_t runsc) {
  const auto text = read_file(in_bundle("pid"), kMaxLogBytes);
  const auto kernel = static_cast<pid_t>(text ? std::strtol(text->c_str(), nullptr, 10) : 0);
  if (kernel > 0) {
    kill(kernel, number);
  } else if (number != SIGTSTP) {
    kill(runsc, number);
  }
}

// The command can end with that status too, but it cannot write to the log.
int conclude(int status) {
  if (status != kRunscFailed) return status;
  const std::string log = read_file(in_bundle("log"), kMaxLogBytes).value_or("");
  for (const std::string_view line : split(log, '\n')) {
    const Json entry = Json::parse(line).value_or(Json());
    if (entry["level"].text() != "error") continue;
    throw Error("gVisor failed: " + entry["msg"].text().value_or(""),
                {{"to use the host's kernel", "--runtime native"}});
  }
  return status;
}

}  // namespace

int stand_outside_gvisor(const std::string& runsc) {
  const sigset_t all = block_all_signals();
  const pid_t child = check(fork(), "start runsc");
  if (child == 0) become_runsc(runsc);
  while (true) {
    const int number = sigwaitinfo(&all, nullptr);
    if (int status = 0; waitpid(child, &status, WNOHANG) == child)
      return conclude(shell_status(status));
    if (number > 0 && number != SIGCHLD) pass_signal(number, child);
  }
}

}  // namespace corral::sandbox
