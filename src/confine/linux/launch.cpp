// The supervisor's side of a Linux sandbox.

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/children.h"
#include "base/layers.h"
#include "base/stages.h"
#include "confine/linux/activity.h"
#include "confine/linux/dispatch/file_calls.h"
#include "confine/linux/dispatch/folder_mover.h"
#include "confine/linux/dispatch/socket_calls.h"
#include "confine/linux/gvisor/start.h"
#include "confine/linux/init.h"
#include "confine/linux/late_covers.h"
#include "confine/linux/namespaces.h"
#include "confine/linux/redirect/redirector.h"
#include "confine/linux/root/sources.h"
#include "confine/sandbox.h"
#include "host/diagnosis.h"

namespace corral {
namespace {

// Killing pid 1 kills everything in its namespace, and reaping it waits for that.
class InitProcess {
 public:
  InitProcess() = default;
  InitProcess(const InitProcess&) = delete;
  InitProcess& operator=(const InitProcess&) = delete;
  ~InitProcess() {
    if (pid <= 0) return;
    kill(pid, SIGKILL);
    wait_for_child(pid);
  }

  pid_t pid = 0;
};

// A policy may name thousands of paths, each a descriptor while the root is built.
void raise_descriptor_limit() {
  rlimit limit{};
  check(getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class LinuxSandbox : public Sandbox {
 public:
  LinuxSandbox(const Plan& plan, CommandStreams streams, EventLoop& loop, Egress& egress,
               Events events)
      : limiter_(make_limiter(plan.gvisor ? limits_around_gvisor(plan.limits) : plan.limits,
                              writable_places(plan))),
        events_(std::move(events)) {
    start_init(plan, std::move(streams));
    if (plan.identity.mode != Identity::Mode::Same) {
      map_ids(init_.pid, plan.identity);
      send_letter(link_.setup, InitMessage::IdsMapped);
    }

    if (events_.starting) events_.starting();
    end_stage("supervisor: record the plan, list guarded files");

    Letter inside = expect_letter(link_.setup, InitMessage::Inside);
    dns_ = std::move(inside.fds.at(1));
    std::vector<Fd> watchers;
    for (int left = inside.number(); left > 0; --left) {
      watchers.push_back(std::move(inside.fds.back()));
      inside.fds.pop_back();
    }
    activity_ = watch_activity(init_.pid, std::move(watchers));
    if (inside.fds.size() > 3) {
      redirector_.emplace(RedirectSockets{std::move(inside.fds.at(3)), std::move(inside.fds.at(4))},
                          std::move(inside.fds.at(2)), starts_with_nat(plan), loop, egress);
    } else {
      sockets_.emplace(plan, loop, egress, std::move(inside.fds.at(2)));
    }
    if (Fd listener = take_listener(inside.fds.at(0))) {
      dispatcher_.emplace(std::move(listener), loop, handlers(plan));
    }
    news_ = loop.on_readable(link_.control.fd(), [this] { read_news(); });
    send_letter(link_.setup, InitMessage::Go);

    Letter ready = expect_letter(link_.control, InitMessage::RootReady);
    if (!ready.fds.empty()) terminal_ = std::move(ready.fds.front());
  }

  void signal(int number) override { send_letter(link_.control, InitMessage::Signal, number); }
  Fd take_terminal() override { return std::move(terminal_); }
  Activity* activity() override { return activity_.get(); }
  Fd take_dns_socket() override { return std::move(dns_); }
  std::unique_ptr<LateCovers> take_late_covers() override { return std::move(late_covers_); }

  Fd open_socket_inside(int family) override {
    try {
      Letter answer = ask_init(InitMessage::Socket, family);
      if (answer.fds.empty() || (redirector_ && !Redirector::exempt(answer.fds.front()))) return {};
      return std::move(answer.fds.front());
    } catch (const PeerGone&) {
      return {};
    }
  }

  std::optional<CurrentUse> current_use() override { return ask_init(InitMessage::Use).use(); }

  Pty open_terminal() override {
    Letter answer = ask_init(InitMessage::Terminal);
    if (answer.fds.empty()) throw SystemError("open a terminal in the sandbox", answer.number());
    return {std::move(answer.fds.at(0)), std::move(answer.fds.at(1))};
  }

 private:
  // init answers only once the command has executed, which may itself be waiting for the
  // dispatcher.
  Letter ask_init(InitMessage kind, int number = 0) {
    send_letter(link_.setup, kind, number);
    if (dispatcher_) dispatcher_->serve_until_readable(link_.setup.fd());
    return expect_letter(link_.setup, kind);
  }

  Dispatcher::Handlers handlers(const Plan& plan) {
    Dispatcher::Handlers all = sockets_ ? sockets_->handlers() : Dispatcher::Handlers();
    all.merge(rename_handlers(folder_mover(plan)));
    if (plan.trace) observe_file_calls(all, events_.accessed);
    return all;
  }

  void start_init(const Plan& plan, CommandStreams streams) {
    raise_descriptor_limit();
    InitSetup setup{plan, std::move(streams), {}, {}, *limiter_};
    if (plan.identity.mode == Identity::Mode::Mapped) setup.sources = open_sources(plan);
    if (plan.sudo) setup.layers.emplace(plan, layers_.emplace(plan).paths());
    std::tie(link_.setup, setup.supervisor.setup) = Channel::make_pair();
    std::tie(link_.control, setup.supervisor.control) = Channel::make_pair();
    if (covers_new_files(plan.scan)) {
      auto [here, there] = Channel::make_pair();
      late_covers_ = ask_for_late_covers(std::move(here), plan.places.project);
      setup.late_covers = std::move(there);
    }
    end_stage("supervisor: open the record");
    init_.pid = fork_into_namespaces(CLONE_NEWIPC | CLONE_NEWUTS |
                                     (is_dropped("netns") ? 0 : CLONE_NEWNET));
    if (init_.pid == 0) become_init(std::move(setup));
    end_stage("supervisor: clone init");
  }

  // Serving a call takes the same right as this, so a host that withholds it is found out now.
  Fd take_listener(const Fd& command) const {
    const int number = expect_letter(link_.setup, InitMessage::Locked).number();
    if (number < 0) return {};
    Fd listener(static_cast<int>(syscall(SYS_pidfd_getfd, command.get(), number, 0)));
    if (listener) return listener;
    const int code = errno;
    // If the command has died, init says why: at once, or after reporting the root ready.
    if (code == ESRCH || code == EBADF) {
      expect_letter(link_.control, InitMessage::RootReady);
      receive_letter(link_.control);
    }
    throw SystemError("take the command's seccomp listener", code);
  }

  void read_news() {
    const Letter letter = receive_letter(link_.control);
    if (letter.kind == InitMessage::Stopped) return events_.stopped();
    news_.cancel();
    if (redirector_) redirector_->serve_waiting();
    events_.ended(letter.outcome());
  }

  std::unique_ptr<Limiter> limiter_;  // outlives init, whose cgroup it removes
  std::optional<SystemLayers> layers_;
  InitProcess init_;
  Events events_;
  InitLink link_;
  Fd dns_;
  Fd terminal_;
  std::unique_ptr<Activity> activity_;
  std::unique_ptr<LateCovers> late_covers_;
  // One of these two leads connections out.
  std::optional<Redirector> redirector_;
  std::optional<SocketCalls> sockets_;
  std::optional<Dispatcher> dispatcher_;
  EventLoop::Wait news_;
};

}  // namespace

// The tests link a program that runs the macOS launcher here.
[[gnu::weak]] std::unique_ptr<Sandbox> launch(const Plan& plan, CommandStreams streams,
                                              EventLoop& loop, Egress& egress,
                                              Sandbox::Events events) {
  try {
    return std::make_unique<LinuxSandbox>(plan, std::move(streams), loop, egress,
                                          std::move(events));
  } catch (const SystemError& failure) {
    throw diagnose_launch_failure(failure);
  }
}

}  // namespace corral
