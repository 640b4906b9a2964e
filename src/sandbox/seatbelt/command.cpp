#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/numbers.h"
#include "base/open_files.h"
#include "base/report.h"
#include "sandbox/execute.h"
#include "sandbox/seatbelt/canaries.h"
#include "sandbox/seatbelt/keeper.h"
#include "sandbox/seatbelt/limit_watch.h"
#include "sandbox/seatbelt/system.h"

namespace corral::sandbox {
namespace {

void take_terminal_and_streams(const KeeperSetup& setup) {
  check(setpgid(0, 0), "start a process group");
  if (setup.terminal) check(tcsetpgrp(setup.terminal.get(), getpid()), "move to the foreground");
  int number = STDIN_FILENO;
  for (const Fd& stream : setup.streams.streams) {
    check(dup2((stream ? stream : setup.terminal).get(), number++), "set up the standard streams");
  }
}

void enter_and_try(const KeeperSetup& setup, const host::Environment& parameters) {
  const Canaries canaries(setup.folder, setup.spec.seatbelt);
  apply_profile(setup.profile, parameters);
  canaries.expect_denied();
  set_rlimits(setup.spec.limits, setup.others_processes);
}

}  // namespace

void close_except(const std::vector<int>& kept) {
  const auto entries = list_folder(AT_FDCWD, "/dev/fd");
  if (!entries) throw_errno("list", "/dev/fd");
  for (const FolderEntry& entry : *entries) {
    const int number = number_at_start<int>(entry.name).value_or(0);
    if (number > STDERR_FILENO && std::ranges::count(kept, number) == 0) close(number);
  }
}

void confine_exec_session(const KeeperSetup& setup) {
  host::Environment parameters = setup.parameters;
  parameters.erase("TTY");
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    const char* name = tcgetsid(stream) == getpid() ? ttyname(stream) : nullptr;
    if (name != nullptr) parameters["TTY"] = name;
  }
  enter_and_try(setup, parameters);
}

void become_confined(const KeeperSetup& setup, const Channel& keeper) {
  try {
    take_terminal_and_streams(setup);
    // A descriptor stays usable under the profile. The keeper's closes on exec.
    std::vector<int> kept = numbers_of(setup.streams.named);
    kept.push_back(keeper.fd());
    close_except(kept);
    enter_and_try(setup, setup.parameters);
    check(chdir(setup.spec.command.start_folder.c_str()), "enter", setup.spec.command.start_folder);
    send_event(keeper, KeeperEvent::Ready);
    await_ready(keeper);
  } catch (const std::exception& failure) {
    send_event(keeper, KeeperEvent::Failed, failure.what());
    _exit(kExitRefused);
  }
  if (setup.streams.has_no_command) _exit(0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  execute(setup.spec.command);
}

}  // namespace corral::sandbox
