#include "sandbox/exec/session.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

#include "base/children.h"
#include "base/report.h"
#include "sandbox/exec/file_operations.h"
#include "sandbox/exec/request.h"
#include "sandbox/execute.h"

namespace corral::sandbox {
namespace {

std::string default_shell(const plan::CommandSpec& command) {
  const auto shell = command.environment.find("SHELL");
  const bool works = shell != command.environment.end() && access(shell->second.c_str(), X_OK) == 0;
  return works ? shell->second : "/bin/sh";
}

// If nobody hears it, the request has gone to another process.
void announce_birth(const Fd& birth, ExecAnswer answer) {
  if (!write_all(birth.get(), answer.bytes()) || answer.kind != ExecAnswer::Kind::Started)
    _exit(kExitRefused);
  close(birth.get());
}

void take_session_streams(const ExecRequest& request) {
  for (int number = 0; const Fd& stream : request.streams) {
    check(dup2(stream.get(), number++), "set up the standard streams");
  }
  check(setsid(), "start a session");
  if (request.terminal) {
    check(ioctl(request.terminal.get(), TIOCSCTTY, 0), "take control of the terminal");
  }
}

// The sandbox may have closed or removed the run's first folder. The process is in it all the same.
bool enter_session_folder(const std::string& first, const std::string& asked) {
  [[maybe_unused]] const int entered = chdir(first.c_str());
  return asked.empty() || chdir(asked.c_str()) == 0;
}

int run_exec_session(plan::CommandSpec& command, const ExecRequest& request) {
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (request.is_file_operation) return run_file_operation(request.command);
  if (!request.folder.empty()) command.environment.erase("PWD");
  for (const auto& [name, value] : request.environment) {
    command.environment[name] = value;
    if (name == "PATH") command.search_path = value;
  }
  command.words = request.command.empty() ? std::vector{default_shell(command)} : request.command;
  execute(command);
}

}  // namespace

void become_exec_session(plan::CommandSpec command, Channel::Message request, const Fd& birth,
                         const std::function<void(int kept)>& confine) {
  const std::optional<ExecRequest> asked = decode_exec_request(std::move(request));
  exit_with([&] {
    if (!asked) announce_birth(birth, {ExecAnswer::Kind::Refused, EINVAL});
    try {
      take_session_streams(asked.value());
      confine(birth.get());
    } catch (const Error& error) {
      report(error);
      const auto* call = dynamic_cast<const SystemError*>(&error);
      announce_birth(birth, {ExecAnswer::Kind::Refused, call != nullptr ? call->code() : EPERM});
    }
    if (!enter_session_folder(command.start_folder, asked.value().folder))
      announce_birth(birth, {ExecAnswer::Kind::NoFolder, errno});
    announce_birth(birth, {ExecAnswer::Kind::Started, getpid()});
    return run_exec_session(command, asked.value());
  });
}

}  // namespace corral::sandbox
