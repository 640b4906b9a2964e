#include "sandbox/linux/command/command.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/open_files.h"
#include "base/report.h"
#include "base/test_switches.h"
#include "sandbox/execute.h"
#include "sandbox/linux/activity.h"
#include "sandbox/linux/command/gvisor/start.h"
#include "sandbox/linux/command/inside_network.h"
#include "sandbox/linux/command/landlock.h"
#include "sandbox/linux/command/privileges.h"
#include "sandbox/linux/command/seccomp.h"
#include "sandbox/linux/command/spawner.h"
#include "sandbox/linux/descriptors.h"
#include "sandbox/linux/engine/file_server.h"
#include "sandbox/linux/redirect/rules.h"

namespace corral::sandbox {
namespace {

// The supervisor will fetch the seccomp listener from this process. That takes a debugger's right,
// and no other process is inside yet to use it. Returns whether the kernel redirects connections.
bool hand_over(const CommandSetup& setup) {
  check(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), "open this process to the supervisor");
  const Fd self(static_cast<int>(check(syscall(SYS_pidfd_open, getpid(), 0), "open a pidfd")));
  const plan::Mount* resolv_conf = plan::mount_at(setup.spec.mounts, "/etc/resolv.conf");
  const Fd dns =
      open_dns_socket(resolv_conf != nullptr && resolv_conf->kind == plan::Mount::Kind::Text);
  const auto open_tcp = [] {
    Fd tcp = open_inside_socket(AF_INET6);
    return tcp ? std::move(tcp) : open_inside_socket(AF_INET);
  };
  const Fd tcp = open_tcp();
  std::vector<int> fds = {self.get(), dns.get(), check(tcp.get(), "make a socket")};
  const std::optional<RedirectSockets> redirect = set_up_redirect(setup.spec, tcp);
  if (redirect) fds.insert(fds.end(), {redirect->rules.get(), redirect->queue.get()});
  const bool redirects = redirect && !needs_connect_calls(setup.spec);
  const Fd second_tcp = redirect && !redirects ? open_tcp() : Fd();
  if (redirect && !redirects) fds.push_back(check(second_tcp.get(), "make a socket"));
  const std::vector<Fd> watchers = open_reset_watchers();
  for (const Fd& watcher : watchers) fds.push_back(watcher.get());
  send_message(setup.supervisor, InitMessage::Kind::Inside, static_cast<int>(watchers.size()), fds);
  return redirects;
}

void take_streams(const CommandStreams& streams, const Fd& terminal) {
  check(setpgid(0, 0), "start a process group");
  if (terminal) check(tcsetpgrp(terminal.get(), getpid()), "move to the foreground");
  for (int number = 0; const Fd& stream : streams.streams) {
    check(dup2(stream ? stream.get() : terminal.get(), number++), "set up the standard streams");
  }
}

void check_devices(const plan::LaunchSpec& spec) {
  for (const plan::Mount& mount : spec.mounts) {
    if (mount.kind == plan::Mount::Kind::Device && access(mount.path.c_str(), R_OK) < 0 &&
        access(mount.path.c_str(), W_OK) < 0) {
      throw Error("the command's user may not open " + mount.path,
                  {{"see who may", "ls -l " + mount.path}});
    }
  }
}

void reset_signals() {
  std::signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace

void become_command(const CommandSetup& setup) {
  const plan::LaunchSpec& spec = setup.spec;
  Fd listener;
  bool redirects = false;
  try {
    set_up_network(setup.kernel_settings);
    redirects = hand_over(setup);
    end_stage("command: set up the network");
    take_streams(setup.streams, setup.terminal);
    setup.limiter.bind_command();
    // But for the named ones, those that stay close on exec.
    std::vector<int> kept = numbers_of(setup.streams.named);
    kept.insert(kept.end(), {setup.landlock_rules.get(), setup.init.fd(), setup.supervisor.fd(),
                             setup.spawner.fd(), setup.engine.fd()});
    close_all_but(std::move(kept));
    check(unshare(CLONE_NEWCGROUP), "create the cgroup namespace");
    drop_privileges();
    listener = install_seccomp(spec, redirects);
    end_stage("command: drop privileges, seccomp");
    send_message(setup.supervisor, InitMessage::Kind::Locked, listener.get());
  } catch (const std::exception& failure) {
    send_failure(setup.supervisor, failure);
    send_failure(setup.init, failure);  // once it has said Go, the supervisor hears only init
    _exit(kExitRefused);
  }
  try {
    // init's pivot moves this process into the new root too.
    expect_message(setup.init, InitMessage::Kind::RootReady);
    check(chdir(spec.command.start_folder.c_str()), "enter", spec.command.start_folder);
    check_devices(spec);
    enforce_landlock(setup.landlock_rules);
    // By now the run is on record, the guard knows the project, and the listener is served.
    expect_message(setup.supervisor, InitMessage::Kind::Go);
    listener.reset();
    if (spec.engine) leave_file_server(setup.engine);
    if (spec.gvisor) execute_gvisor(spec);
    if (setup.streams.has_no_command) become_spawner(spec.command, setup.spawner, redirects);
    if (setup.spawner.fd() >= 0) leave_spawner(spec.command, setup.spawner, redirects);
  } catch (const std::exception& failure) {
    send_failure(setup.init, failure);
    _exit(kExitRefused);
  }
  reset_signals();
  end_stage("command: wait for the root, Landlock");
  execute(spec.command);
}

}  // namespace corral::sandbox
