#include "sandbox/spawner.h"

#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <optional>

#include "base/bytes.h"
#include "base/children.h"
#include "base/event_loop.h"
#include "base/open_files.h"
#include "base/report.h"
#include "sandbox/execute.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kExecDescriptors = 4;  // and perhaps a terminal

bool write_byte(int fd, int value) {
  return write_all(fd, std::string(1, static_cast<char>(value)));
}

std::string default_shell(const plan::CommandSpec& command) {
  const auto shell = command.environment.find("SHELL");
  const bool works = shell != command.environment.end() && access(shell->second.c_str(), X_OK) == 0;
  return works ? shell->second : "/bin/sh";
}

[[noreturn]] void become_exec_session(plan::CommandSpec command, const ExecRequest& request,
                                      const std::function<void()>& confine) {
  // A user who gave up waiting was told that it did not start.
  if (!write_byte(request.answers.get(), 0)) _exit(kExitRefused);
  try {
    for (int number = 0; const Fd& stream : request.streams) {
      check(dup2(stream.get(), number++), "set up the standard streams");
    }
    check(setsid(), "start a session");
    if (request.terminal) {
      check(ioctl(request.terminal.get(), TIOCSCTTY, 0), "take control of the terminal");
    }
    if (confine) confine();
    check(chdir(command.start_folder.c_str()), "enter", command.start_folder);
  } catch (const Error& error) {
    report(error);
    _exit(kExitRefused);
  }
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  command.words = request.command.empty() ? std::vector{default_shell(command)} : request.command;
  execute(command);
}

class Spawner {
 public:
  Spawner(const plan::CommandSpec& command, Fd requests, const std::function<void()>& confine)
      : command_(command), confine_(confine), supervisor_(std::move(requests)) {}

  void serve() {
    // The standard streams are a pipe that the handler writes to. They must not stay the command's,
    // whose readers wait for their end, nor be free for a descriptor that arrives.
    const Pipe deaths = make_pipe();
    set_nonblocking(deaths.writer.get(), true);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      check(dup2(deaths.writer.get(), stream), "let go of the standard streams");
    }
    hear_of_deaths();
    const auto reaping = loop_.on_readable(deaths.reader.get(), [&] { reap(deaths.reader); });
    const auto admitting = loop_.on_readable(supervisor_.fd(), [this] { admit(); });
    loop_.run();
  }

 private:
  struct ExecSession {
    Channel user;
    EventLoop::Wait listening;
    Fd answers;
    pid_t pid = 0;
  };
  using ExecSessions = std::list<ExecSession>;

  static void hear_of_deaths() {
    struct sigaction wake {};
    wake.sa_handler = [](int) {
      const int saved = errno;
      [[maybe_unused]] const ssize_t count = write(STDOUT_FILENO, "x", 1);
      errno = saved;
    };
    check(sigaction(SIGCHLD, &wake, nullptr), "handle a signal");
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    sigprocmask(SIG_UNBLOCK, &deaths, nullptr);
  }

  // A message is also cut short when the descriptors have run out, so only an empty one is the end.
  void admit() {
    Channel::Message message;
    supervisor_.receive(message);
    if (message.bytes.empty()) return loop_.stop();
    if (message.fds.empty()) return;
    const auto session =
        sessions_.insert(sessions_.end(), {Channel(std::move(message.fds.front()))});
    session->listening =
        loop_.on_readable(session->user.fd(), [this, session] { listen_to(session); });
  }

  void listen_to(ExecSessions::iterator session) {
    Channel::Message message;
    const bool is_there = session->user.receive(message) == Channel::Status::Done;
    if (session->pid > 0) {
      const int number = is_there ? message.bytes.front() : SIGKILL;
      // It has no group of its own just after the fork.
      if (kill(-session->pid, number) < 0) kill(session->pid, number);
    } else if (is_there) {
      start(*session, decode_exec_request(std::move(message)));
    }
    if (!is_there || session->pid <= 0) sessions_.erase(session);
  }

  void start(ExecSession& session, std::optional<ExecRequest> request) const {
    if (!request) return;
    session.pid = fork();
    if (session.pid == 0) become_exec_session(command_, *request, confine_);
    if (session.pid < 0) write_byte(request->answers.get(), errno);
    session.answers = std::move(request->answers);
  }

  void reap(const Fd& deaths) {
    std::array<char, 64> marks{};
    if (read(deaths.get(), marks.data(), marks.size()) < 0) return;
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto session = std::ranges::find(sessions_, child, &ExecSession::pid);
      if (session == sessions_.end()) continue;
      write_byte(session->answers.get(), shell_status(status));
      sessions_.erase(session);
    }
  }

  const plan::CommandSpec& command_;
  const std::function<void()>& confine_;
  Channel supervisor_;
  EventLoop loop_;
  ExecSessions sessions_;
};

// It forks once more, so that the command has no child that it did not make.
int fork_spawner(const plan::CommandSpec& command, int requests, const std::function<void()>& seal,
                 const std::function<void()>& confine) try {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  check(setsid(), "start a session");
  seal();
  if (check(fork(), "start the spawner") == 0) Spawner(command, Fd(requests), confine).serve();
  return 0;
} catch (const std::exception&) {
  return kExitRefused;
}

}  // namespace

void send_exec_request(const Channel& spawner, const ExecRequest& request) {
  ByteWriter writer;
  writer.number(static_cast<std::uint32_t>(request.command.size()));
  for (const std::string& word : request.command) writer.sized(word);
  if (writer.bytes().size() > Channel::kMaxBytes) {
    throw Error("the command is longer than 32 KB",
                {{"give a script on standard input", "corral exec RUN -- sh < FILE"}});
  }
  std::vector<int> fds = numbers_of(request.streams);
  fds.push_back(request.answers.get());
  if (request.terminal) fds.push_back(request.terminal.get());
  if (spawner.send(writer.bytes(), fds) != Channel::Status::Done) {
    throw Error("the run did not take the command");
  }
}

std::optional<ExecRequest> decode_exec_request(Channel::Message message) {
  ExecRequest request;
  ByteReader reader(message.bytes);
  for (auto words = reader.number<std::uint32_t>(); words > 0 && reader.ok(); --words) {
    request.command.emplace_back(reader.sized());
  }
  std::vector<Fd>& fds = message.fds;
  if (!reader.ok() || fds.size() < kExecDescriptors) return std::nullopt;
  request.streams = {std::move(fds[0]), std::move(fds[1]), std::move(fds[2])};
  request.answers = std::move(fds[3]);
  if (fds.size() > kExecDescriptors) request.terminal = std::move(fds.back());
  return request;
}

// If a limit leaves no room for it, the run goes on without, and `corral exec` says so.
void start_spawner(const plan::CommandSpec& command, const Fd& requests,
                   const std::function<void()>& seal, const std::function<void()>& confine) {
  const pid_t middle = fork();
  if (middle == 0) _exit(fork_spawner(command, requests.get(), seal, confine));
  if (middle > 0) wait_for_child(middle);
}

}  // namespace corral::sandbox
