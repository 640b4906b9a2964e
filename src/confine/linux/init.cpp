#include "confine/linux/init.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <iterator>

#include "base/report.h"
#include "base/stages.h"
#include "confine/linux/command.h"
#include "confine/linux/descriptors.h"
#include "confine/linux/guard_service.h"
#include "confine/linux/gvisor/start.h"
#include "confine/linux/inside_network.h"
#include "confine/linux/landlock.h"
#include "confine/linux/late_covers.h"
#include "confine/linux/namespaces.h"
#include "confine/linux/process_ids.h"
#include "confine/linux/pty.h"
#include "confine/linux/reaper.h"
#include "confine/linux/root/cover_watch.h"
#include "confine/linux/root/sources.h"
#include "confine/linux/root/special_files.h"
#include "confine/linux/root/staged.h"

namespace corral {
namespace {

void close_other_descriptors(const InitSetup& setup) {
  std::vector<int> kept = setup.limiter.descriptors();
  kept.push_back(setup.supervisor.setup.fd());
  kept.push_back(setup.supervisor.control.fd());
  kept.push_back(setup.late_covers.fd());
  kept.push_back(setup.streams.guests.get());
  kept.push_back(setup.streams.guard.get());
  for (const Fd& fd : setup.streams.streams) kept.push_back(fd.get());
  for (const Fd& fd : setup.streams.named) kept.push_back(fd.get());
  for (const Fd& fd : setup.sources) kept.push_back(fd.get());
  if (setup.layers) std::ranges::copy(setup.layers->descriptors(), std::back_inserter(kept));
  close_all_but(std::move(kept));
}

// Anyone may read /proc/1/cmdline. The arguments lie just before the environment.
void forget_arguments_and_environment() {
  char* const begin = program_invocation_name;
  char* end = begin;
  for (char** entry = environ; *entry != nullptr; ++entry) end = std::max(end, *entry);
  if (end > begin) std::fill(begin, end + std::strlen(end), '\0');
  std::string_view("corral").copy(begin, end > begin ? end - begin : 0);
}

void tie_to_supervisor() {
  // Both are reset by a change of id, so they come after it. Had the supervisor died before this,
  // its channels would be closed, and that ends init too.
  check(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "close init to debuggers");
  check(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "tie init to the supervisor");
  check(setsid(), "start a session");
  if (getpid() != 1) throw Error("the pid namespace is not a new one");
}

void take_identity(const InitSetup& setup) {
  const Identity& identity = setup.plan.identity;
  if (identity.mode == Identity::Mode::Same) {
    map_own_ids(identity);
  } else {
    expect_letter(setup.supervisor.setup, InitMessage::IdsMapped);
  }
  assume_identity(identity);
}

// A mount for each place in the plan that shows something made elsewhere.
std::vector<Fd> gather_sources(InitSetup& setup, Fd terminals) {
  const Plan& plan = setup.plan;
  std::vector<Fd> sources = setup.sources.empty() ? open_sources(plan) : std::move(setup.sources);
  mount_staged(plan, sources);
  sources.at(mount_at(plan.mounts, "/dev/pts") - plan.mounts.data()) =
      terminals ? std::move(terminals) : make_terminal_file_system();
  if (setup.layers) setup.layers->mount(sources);
  return sources;
}

Limiter::Storage storage_of(const InitSetup& setup) {
  const Plan& plan = setup.plan;
  Limiter::Storage storage{kTemporaryStore, writable_grants(plan)};
  const Mount* home = mount_at(plan.mounts, plan.places.home);
  if (home != nullptr && home->kind == Mount::Kind::Home) {
    storage.home = home->path;
    storage.on_disk.push_back(home->path);
  }
  if (setup.layers) storage.on_disk.push_back(setup.layers->changes_path());
  return storage;
}

struct Child {
  pid_t pid = 0;
  Channel channel;
};

Child fork_command(InitSetup& setup, const Fd& terminal, const Fd& landlock_rules) {
  const Fd kernel_settings(check(open("/proc/sys", O_PATH | O_CLOEXEC), "open /proc/sys"));
  scatter_process_ids(kernel_settings);
  auto [here, there] = Channel::make_pair();
  const pid_t pid = check(setup.limiter.fork_command(), "start the command");
  if (pid == 0) {
    setup.late_covers = {};
    setup.streams.guard.reset();
    become_command({setup.plan, setup.streams, terminal, landlock_rules, kernel_settings, there,
                    setup.supervisor.setup, setup.limiter});
  }
  setup.streams.streams = {};
  setup.streams.named.clear();
  setup.streams.guests.reset();
  return {pid, std::move(here)};
}

void release_command(const InitSetup& setup, const Channel& command, Pty pty) {
  send_letter(command, InitMessage::RootReady);
  send_letter(setup.supervisor.control, InitMessage::RootReady, pty.master);
  pty = {};
  // Until it has executed, and so closed its end, `setup` is the command's to read.
  expect_silence(command);
  close_range(STDIN_FILENO, STDERR_FILENO, 0);
}

[[noreturn]] void conclude_run(const InitSetup& setup, Outcome outcome) {
  kill_and_reap_all();
  setup.limiter.conclude(outcome);
  send_outcome(setup.supervisor.control, outcome);
  _exit(0);  // the kernel clears up faster than destructors would
}

void run_init(InitSetup& setup) {
  const Plan& plan = setup.plan;
  close_other_descriptors(setup);
  forget_arguments_and_environment();
  check(sethostname(kHostName.data(), kHostName.size()), "name the host");
  EventLoop loop;
  Reaper reaper(loop, setup.supervisor, setup.limiter);
  setup.limiter.begin_init();
  take_identity(setup);
  tie_to_supervisor();
  end_stage("init: take an identity");

  // The command locks itself on another core meanwhile, and waits to be released.
  const Fd landlock_rules = make_landlock_ruleset(plan.locks);
  const auto& users_terminal = setup.streams.terminal;
  Fd terminals = users_terminal ? make_terminal_file_system() : Fd();
  Pty pty = users_terminal ? open_controlling_pty(terminals, *users_terminal) : Pty{};
  const Child command = fork_command(setup, pty.command_side, landlock_rules);
  end_stage("init: fork the command");

  Root root(plan, gather_sources(setup, std::move(terminals)));
  end_stage("init: build the root");
  add_landlock_rules(landlock_rules, plan, root);
  CoverWatch covers(root, plan.mounts.size(), loop);
  end_stage("init: Landlock rules and watches");
  // As late as can be: an unmount waits for whatever the other cores are doing in the kernel.
  root.enter();
  const LateCoverServer late_covers(setup.late_covers, root, loop);
  SpecialFileCovers special_files(plan, loop);
  const GuardService guard(Channel(std::move(setup.streams.guard)), loop);
  if (plan.gvisor) share_mounts_with_gvisor();
  setup.limiter.watch(loop, storage_of(setup), [&](Limit limit) { reaper.end_over(limit); });
  end_stage("init: enter the root");

  release_command(setup, command.channel, std::move(pty));
  conclude_run(setup, reaper.wait_for(command.pid));
}

}  // namespace

void become_init(InitSetup setup) {
  try {
    run_init(setup);
  } catch (const std::exception& failure) {
    send_failure(setup.supervisor.setup, failure);
    send_failure(setup.supervisor.control, failure);
  }
  end_without_supervisor();
}

}  // namespace corral
