#include "sandbox/seatbelt/keeper.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>

#include "base/children.h"
#include "base/event_loop.h"
#include "base/report.h"
#include "sandbox/leftovers.h"
#include "sandbox/seatbelt/limit_watch.h"
#include "sandbox/seatbelt/reserves.h"
#include "sandbox/seatbelt/system.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kLongestEvent = 8192;

volatile std::sig_atomic_t keeper_signal_pipe = -1;

void note_keeper_signal(int number) {
  const int saved = errno;
  const char byte = static_cast<char>(number);
  [[maybe_unused]] const ssize_t written = write(keeper_signal_pipe, &byte, 1);
  errno = saved;
}

// The rest stay blocked: the keeper ends when its work does, or the supervisor.
Pipe catch_keeper_signals() {
  Pipe pipe = make_pipe();
  set_nonblocking(pipe.writer.get(), true);
  keeper_signal_pipe = pipe.writer.get();
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int number : {SIGCHLD, SIGHUP}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // as under nohup
    action.sa_handler = note_keeper_signal;
    action.sa_flags = SA_RESTART;
    check(sigaction(number, &action, nullptr), "catch signals");
    sigdelset(&blocked, number);
  }
  check(sigprocmask(SIG_SETMASK, &blocked, nullptr), "block signals");
  return pipe;
}

void silence_streams() {
  const Fd nothing(open("/dev/null", O_RDWR));
  for (int number = STDIN_FILENO; number <= STDERR_FILENO; ++number) dup2(nothing.get(), number);
}

class Keeper {
 public:
  explicit Keeper(KeeperSetup& setup) : setup_(setup), members_(setup.folder.path()) {}
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper() { clean_up(); }

  void start() {
    std::vector<int> kept = {setup_.supervisor.fd(), setup_.terminal.get(),
                             setup_.streams.exec_requests.get()};
    for (const Fd& stream : setup_.streams.streams) kept.push_back(stream.get());
    for (const Fd& named : setup_.streams.named) kept.push_back(named.get());
    close_except(kept);
    signals_ = catch_keeper_signals();
    check(setsid(), "start a session");
    if (setup_.terminal) check(ioctl(setup_.terminal.get(), TIOCSCTTY, 0), "take the terminal");
    silence_streams();
    const Fd denials = start_denial_log();
    setup_.others_processes = list_processes().size();
    if (setup_.streams.exec_requests)
      spawner_ = start_spawner(setup_, std::move(setup_.streams.exec_requests));

    auto [here, there] = Channel::make_pair();
    command_ = check(fork(), "start the command");
    if (command_ == 0) become_confined(setup_, there);
    there = {};
    setup_.streams.streams = {};
    setup_.streams.named.clear();
    await_ready(here);
    if (!is_in_run(command_, setup_.folder.path()) || is_in_run(getpid(), setup_.folder.path())) {
      throw Error("the sandbox's processes cannot be told from others, so no limit would hold");
    }
    reserves_ = watch_volumes(loop(), setup_.spec, setup_.folder, members_,
                              [this] { end_over(Limit::Disk); });
    send_event(setup_.supervisor, KeeperEvent::Ready, {}, denials);
    send_event(here, KeeperEvent::Ready);
    if (setup_.streams.has_no_command) wait_for_child(std::exchange(command_, 0));
  }

  Outcome wait() {
    const auto signals = loop().on_readable(signals_.reader.get(), [this] { read_signal(); });
    const auto orders = loop().on_readable(setup_.supervisor.fd(), [this] { read_order(); });
    const LimitWatch watch(
        loop(), members_, setup_.spec.limits.resources, !setup_.spec.seatbelt.listen_ports.empty(),
        {[this](Limit limit) { end_over(limit); },
         [this](const std::string& text) { tell_if_room(KeeperEvent::Notice, text); }});
    loop().run();
    clean_up();
    watch.conclude(outcome_);
    for (ReserveWatch& reserve : reserves_) {
      if (const std::optional<LowDisk> low = reserve.conclude()) outcome_.low_disk = low;
    }
    return outcome_;
  }

 private:
  // Made late, since start() closes the descriptors that it does not know.
  EventLoop& loop() { return loop_ ? *loop_ : loop_.emplace(); }

  Fd start_denial_log() {
    std::vector<std::string> words = denial_log_command(setup_.folder.tag());
    if (words.empty()) return {};
    Pipe output = make_pipe();
    log_ = check(fork(), "start reading the system log");
    if (log_ != 0) return std::move(output.reader);
    std::vector<char*> pointers(words.size() + 1);
    for (std::size_t at = 0; at < words.size(); ++at) pointers[at] = words[at].data();
    std::array<char*, 1> no_variables{};
    setsid();
    dup2(output.writer.get(), STDOUT_FILENO);
    execve(pointers.front(), pointers.data(), no_variables.data());
    _exit(kExitNotFound);
  }

  void end(const Outcome& outcome) {
    outcome_ = outcome;
    loop().stop();
  }

  void end_over(Limit limit) {
    // The command itself has finished in time.
    if (leftovers_ && limit == Limit::Timeout) return leftovers_->cut_short();
    end({Outcome::Kind::OverLimit, SIGKILL, limit});
  }

  std::vector<NamedProcess> named_members() {
    std::vector<NamedProcess> named;
    for (const pid_t member : members_.list()) named.push_back({member, process_name(member)});
    return named;
  }

  void command_ended(const Outcome& outcome) {
    command_ = 0;
    leftovers_.emplace(
        loop(), [this] { return named_members(); },
        [this, outcome](const Leftovers& ended) {
          Outcome whole = outcome;
          whole.leftovers = ended;
          end(whole);
        });
    if (was_killed_) leftovers_->cut_short();
  }

  // A supervisor that is itself stopped reads nothing, and the keeper must never wait for it.
  void tell_if_room(KeeperEvent kind, std::string_view body = {}) const {
    pollfd room{setup_.supervisor.fd(), POLLOUT, 0};
    if (poll(&room, 1, 0) > 0) send_event(setup_.supervisor, kind, body);
  }

  void signal_command(int number) {
    if (leftovers_) {
      if (is_ending_signal(number)) leftovers_->cut_short();
      return;
    }
    was_killed_ = was_killed_ || number == SIGKILL;
    if (command_ == 0) {
      for (const pid_t member : Members(setup_.folder.path()).list()) kill(member, number);
      if (is_ending_signal(number)) command_ended({});
      return;
    }
    const pid_t group = getpgid(command_);
    kill(group > 1 && group != getpgrp() ? -group : command_, number);
  }

  void read_order() {
    Channel::Message order;
    if (setup_.supervisor.receive(order) == Channel::Status::Done) {
      return signal_command(order.bytes.front());
    }
    end({Outcome::Kind::Killed, SIGKILL});
  }

  void read_signal() {
    char number = 0;
    if (read(signals_.reader.get(), &number, 1) == 1 && number == SIGHUP) {
      // The terminal has gone, and only its session's leader is told.
      signal_command(SIGHUP);
      signal_command(SIGCONT);
    }
    int status = 0;
    if (command_ == 0 || waitpid(command_, &status, WNOHANG | WUNTRACED) != command_) return;
    if (WIFSTOPPED(status)) return tell_if_room(KeeperEvent::Stopped);
    command_ended(WIFEXITED(status) ? Outcome{Outcome::Kind::Exited, WEXITSTATUS(status)}
                                    : Outcome{Outcome::Kind::Killed, WTERMSIG(status)});
  }

  void clean_up() {
    if (std::exchange(is_clean_, true)) return;
    if (command_ > 0) kill(command_, SIGKILL);
    if (spawner_ > 0) kill(spawner_, SIGKILL);
    if (spawner_ > 0) wait_for_child(spawner_);
    if (!members_.kill_all()) {
      tell_if_room(KeeperEvent::Notice, "some of the command's processes could not be ended");
    }
    if (log_ > 0) kill(log_, SIGKILL);
    if (command_ > 0) wait_for_child(command_);
    setup_.folder.remove();
  }

  KeeperSetup& setup_;
  Members members_;
  std::optional<EventLoop> loop_;
  std::list<ReserveWatch> reserves_;
  Pipe signals_;
  pid_t command_ = 0;
  pid_t spawner_ = 0;
  pid_t log_ = 0;
  bool was_killed_ = false;
  std::optional<LeftoverWait> leftovers_;
  Outcome outcome_;
  bool is_clean_ = false;
};

}  // namespace

void send_event(const Channel& channel, KeeperEvent kind, std::string_view body, const Fd& with) {
  const int number = with.get();
  channel.send(std::string(1, static_cast<char>(kind)).append(body.substr(0, kLongestEvent)),
               {&number, with ? 1U : 0U});
}

Channel::Message await_ready(const Channel& channel) {
  Channel::Message message;
  if (channel.receive(message) != Channel::Status::Done) {
    throw Error("a process of the sandbox died while it was being set up");
  }
  if (message.bytes.front() != static_cast<char>(KeeperEvent::Ready)) {
    throw Error(message.bytes.substr(1));
  }
  return message;
}

void become_keeper(KeeperSetup setup) {
  try {
    Keeper keeper(setup);
    keeper.start();
    // Both ends are the same program, so the outcome travels as its bytes.
    const Outcome outcome = keeper.wait();
    send_event(setup.supervisor, KeeperEvent::Ended,
               {reinterpret_cast<const char*>(&outcome), sizeof outcome});
    _exit(0);
  } catch (const std::exception& failure) {
    send_event(setup.supervisor, KeeperEvent::Failed, failure.what());
  }
  _exit(kExitRefused);
}

}  // namespace corral::sandbox
