// The supervisor's side of a Linux sandbox.

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "base/children.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/test_switches.h"
#include "host/diagnosis.h"
#include "policy/layer.h"
#include "sandbox/linux/activity.h"
#include "sandbox/linux/command/gvisor/start.h"
#include "sandbox/linux/init/limits/process_limits.h"
#include "sandbox/linux/init/root/sources.h"
#include "sandbox/linux/late_covers.h"
#include "sandbox/linux/launcher/cgroup.h"
#include "sandbox/linux/launcher/dispatch/file_calls.h"
#include "sandbox/linux/launcher/dispatch/folder_mover.h"
#include "sandbox/linux/launcher/dispatch/socket_calls.h"
#include "sandbox/linux/launcher/engine_store.h"
#include "sandbox/linux/launcher/grant_source.h"
#include "sandbox/linux/launcher/redirector.h"
#include "sandbox/linux/launcher/start_init.h"
#include "sandbox/linux/launcher/sudo/overlay_store.h"
#include "sandbox/linux/namespaces.h"
#include "sandbox/sandbox.h"

namespace corral::sandbox {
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
  LinuxSandbox(const plan::LaunchSpec& spec, CommandStreams streams, EventLoop& loop,
               Egress& egress, Events events)
      : loop_(loop), events_(std::move(events)) {
    LaunchDescription description = describe_launch(spec, std::move(streams));
    end_stage("supervisor: open the record");
    init_.pid = start_init(std::move(description));
    end_stage("supervisor: clone init");
    if (spec.engine || spec.identity.mode != plan::Identity::Mode::Same) {
      spec.engine ? map_ids(init_.pid, spec.identity, spec.engine->ids)
                  : map_ids(init_.pid, spec.identity);
      send_message(link_.setup, InitMessage::Kind::IdsMapped);
    }

    if (events_.starting) events_.starting();
    end_stage("supervisor: record the plan, list guarded files");

    InitMessage inside = expect_message(link_.setup, InitMessage::Kind::Inside);
    dns_ = std::move(inside.fds.at(1));
    std::vector<Fd> watchers;
    for (int left = inside.number(); left > 0; --left) {
      watchers.push_back(std::move(inside.fds.back()));
      inside.fds.pop_back();
    }
    activity_ = watch_activity(init_.pid, std::move(watchers));
    if (inside.fds.size() > 3) {
      redirector_.emplace(RedirectSockets{std::move(inside.fds.at(3)), std::move(inside.fds.at(4))},
                          std::move(inside.fds.at(2)), spec.leads_out || spec.engine, loop, egress);
    }
    if (inside.fds.size() != 5) sockets_.emplace(spec, loop, egress, std::move(inside.fds.back()));
    if (Fd listener = take_listener(inside.fds.at(0))) {
      handlers_ = handlers(spec);
      dispatcher_.emplace(std::move(listener), loop, handlers_);
    }
    listening_ = loop.on_readable(link_.control.fd(), [this] { read_event(); });
    send_message(link_.setup, InitMessage::Kind::Go);

    InitMessage ready = expect_message(link_.control, InitMessage::Kind::RootReady);
    if (!ready.fds.empty()) terminal_ = std::move(ready.fds.front());
  }

  void signal(int number) override {
    send_message(link_.control, InitMessage::Kind::Signal, number);
  }
  void begin_teardown() override { kill(init_.pid, SIGKILL); }
  Fd take_terminal() override { return std::move(terminal_); }
  Activity* activity() override { return activity_.get(); }
  Fd take_dns_socket() override { return std::move(dns_); }
  std::unique_ptr<LateCovers> take_late_covers() override { return std::move(late_covers_); }

  Fd open_socket_inside(int family) override {
    try {
      InitMessage answer = ask_init(InitMessage::Kind::Socket, family);
      if (answer.fds.empty() || (redirector_ && !Redirector::exempt(answer.fds.front()))) return {};
      return std::move(answer.fds.front());
    } catch (const PeerGone&) {
      return {};
    }
  }

  std::optional<CurrentUse> current_use() override {
    return ask_init(InitMessage::Kind::Use).use();
  }

  Pty open_terminal() override {
    InitMessage answer = ask_init(InitMessage::Kind::Terminal);
    if (answer.fds.empty()) throw SystemError("open a terminal in the sandbox", answer.number());
    return {std::move(answer.fds.at(0)), std::move(answer.fds.at(1))};
  }

  Granted grant(const plan::GrantSpec& spec) override {
    GrantDescription description{spec, writable_places(spec.tree)};
    const Fd file(check(memfd_create("grant", MFD_CLOEXEC), "describe the grant"));
    encode_grant(description, file.get());
    check(lseek(file.get(), 0, SEEK_SET), "describe the grant");
    const Fd source = open_grant_source(spec);
    auto [here, there] = Channel::make_pair();
    std::vector<int> fds = {file.get(), source.get()};
    if (spec.tree.covers_new_files) fds.push_back(there.fd());
    Granted granted{ask_init(InitMessage::Kind::Grant, 0, fds).body};
    if (spec.tree.covers_new_files)
      granted.late_covers = ask_for_late_covers(std::move(here), spec.path);
    return granted;
  }

 private:
  // init answers only once the command has executed, which may itself be waiting for the
  // dispatcher.
  InitMessage ask_init(InitMessage::Kind kind, int number = 0, std::span<const int> fds = {}) {
    send_message(link_.setup, kind, number, fds);
    if (dispatcher_) dispatcher_->serve_until_readable(link_.setup.fd());
    return expect_message(link_.setup, kind);
  }

  Dispatcher::Handlers handlers(const plan::LaunchSpec& spec) {
    Dispatcher::Handlers all = sockets_ ? sockets_->handlers() : Dispatcher::Handlers();
    all.merge(rename_handlers(folder_mover(spec)));
    if (spec.trace) observe_file_calls(all, events_.accessed);
    return all;
  }

  LimitSetup prepare_limits(const plan::LaunchSpec& spec) {
    LimitSetup setup{spec.gvisor ? limits_around_gvisor(spec.limits) : spec.limits,
                     writable_places(spec)};
    setup.has_engine = spec.engine.has_value();
    plan::Limits& limits = setup.limits;
    policy::for_each_limit([&](std::string_view key, auto limit) {
      if (is_dropped(key)) (limits.resources.*limit).reset();
    });
    setup.largest_allocation = largest_allocation(limits, setup.locations);
    make_room_for_processes(limits);
    if (!limits.cgroup) return setup;
    try {
      cgroup_ = Cgroup::make(*limits.cgroup, limits.resources);
      setup.cgroup = cgroup_->open_files();
    } catch (const Error& error) {
      cgroup_.reset();
      report(std::string("the watchdog holds this run's limits, not a cgroup: ") + error.what());
    }
    return setup;
  }

  SystemTrees take_system_trees(const plan::LaunchSpec& spec) {
    SystemTrees trees;
    if (spec.sudo) {
      const OverlayStore::Paths& paths = overlays_.emplace(spec).paths();
      trees = {paths.lower, paths.changes};
    }
    if (!spec.image) return trees;
    // The lock keeps `corral clean` from it.
    image_ = open_no_links(AT_FDCWD, std::string(parent_of(*spec.image)), O_RDONLY | O_DIRECTORY);
    wait_for_lock(check(image_.get(), "open the image"), LOCK_SH, *spec.image);
    trees.lower.push_back(*spec.image);
    return trees;
  }

  LaunchDescription describe_launch(const plan::LaunchSpec& spec, CommandStreams streams) {
    LaunchDescription description{
        .spec = spec, .streams = std::move(streams), .limits = prepare_limits(spec)};
    raise_descriptor_limit();
    const bool is_mapped = spec.identity.mode == plan::Identity::Mode::Mapped;
    if (is_mapped) description.sources = open_sources(spec);
    if (spec.sudo || spec.image) description.system_trees = take_system_trees(spec);
    if (is_mapped && description.system_trees) description.system_trees->open(spec.identity);
    if (spec.engine) description.engine_stores = engine_store_.emplace(*spec.engine).paths();
    std::tie(link_.setup, description.supervisor.setup) = Channel::make_pair();
    std::tie(link_.control, description.supervisor.control) = Channel::make_pair();
    if (spec.covers_new_files) {
      auto [here, there] = Channel::make_pair();
      late_covers_ = ask_for_late_covers(std::move(here), spec.locations.project);
      description.late_covers = std::move(there);
    }
    return description;
  }

  // Serving a call and metering open files take the same right as this, so a host that withholds
  // it is found out now. With no listener the number is -1, and the kernel checks the right first.
  Fd take_listener(const Fd& command) const {
    const int number = expect_message(link_.setup, InitMessage::Kind::Locked).number();
    Fd listener(static_cast<int>(syscall(SYS_pidfd_getfd, command.get(), number, 0)));
    if (listener || (number < 0 && errno == EBADF)) return listener;
    const int code = errno;
    // If the command has died, init says why: at once, or after reporting the root ready.
    if (code == ESRCH || code == EBADF) {
      expect_message(link_.control, InitMessage::Kind::RootReady);
      receive_message(link_.control);
    }
    throw SystemError("reach the command's descriptors", code);
  }

  void read_event() {
    InitMessage message = receive_message(link_.control);
    if (message.kind == InitMessage::Kind::Locked) {
      std::erase_if(later_dispatchers_, [](const Dispatcher& one) { return one.is_deserted(); });
      later_dispatchers_.emplace_back(std::move(message.fds.at(0)), loop_, handlers_);
      return;
    }
    if (message.kind == InitMessage::Kind::Stopped) return events_.stopped();
    listening_.cancel();
    if (redirector_) redirector_->serve_waiting();
    events_.ended(message.outcome());
  }

  EventLoop& loop_;
  std::unique_ptr<Cgroup> cgroup_;  // outlives init
  std::optional<OverlayStore> overlays_;
  Fd image_;
  std::optional<EngineStore> engine_store_;
  InitProcess init_;
  Events events_;
  InitLink link_;
  Fd dns_;
  Fd terminal_;
  std::unique_ptr<Activity> activity_;
  std::unique_ptr<LateCovers> late_covers_;
  // One of these two leads connections out. With both, the first serves only the engine.
  std::optional<Redirector> redirector_;
  std::optional<SocketCalls> sockets_;
  Dispatcher::Handlers handlers_;
  std::optional<Dispatcher> dispatcher_;
  std::list<Dispatcher> later_dispatchers_;  // one for each spawner that replaced another
  EventLoop::Wait listening_;
};

}  // namespace

// The tests link a program that runs the macOS launcher here.
[[gnu::weak]] std::unique_ptr<Sandbox> launch(const plan::LaunchSpec& spec, CommandStreams streams,
                                              EventLoop& loop, Egress& egress,
                                              Sandbox::Events events) {
  try {
    return std::make_unique<LinuxSandbox>(spec, std::move(streams), loop, egress,
                                          std::move(events));
  } catch (const SystemError& failure) {
    throw host::diagnose_launch_failure(failure);
  }
}

}  // namespace corral::sandbox
