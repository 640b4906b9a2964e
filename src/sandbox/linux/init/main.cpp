// corral-init: pid 1 of the sandbox. It builds the root, starts the command and stays to reap, to
// keep the covers in place and to watch the limits. It keeps its capabilities in the sandbox's user
// namespace, which also puts it beyond the command's reach.

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <span>

#include "base/files.h"
#include "base/numbers.h"
#include "base/report.h"
#include "base/test_switches.h"
#include "sandbox/linux/command/command.h"
#include "sandbox/linux/command/gvisor/start.h"
#include "sandbox/linux/command/inside_network.h"
#include "sandbox/linux/command/landlock.h"
#include "sandbox/linux/descriptors.h"
#include "sandbox/linux/init/exec_service.h"
#include "sandbox/linux/init/grant_service.h"
#include "sandbox/linux/init/guard_service.h"
#include "sandbox/linux/init/process_ids.h"
#include "sandbox/linux/init/pty.h"
#include "sandbox/linux/init/reaper.h"
#include "sandbox/linux/init/root/cover_watch.h"
#include "sandbox/linux/init/root/sources.h"
#include "sandbox/linux/init/root/special_files.h"
#include "sandbox/linux/init/root/staged.h"
#include "sandbox/linux/late_covers.h"
#include "sandbox/linux/launch_description.h"
#include "sandbox/linux/namespaces.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kMaxDescriptionBytes = 1 << 30;

struct InitSetup : LaunchDescription {
  std::unique_ptr<Limiter> limiter;
  std::optional<SystemOverlays> overlays;
  std::optional<Engine> engine;
};

void read_description(std::span<char*> words, LaunchDescription& description) {
  if (getpid() != 1 || words.size() != 2) throw Error("corral-init is for corral to start");
  const Fd file(number_at_start<int>(words[1]).value_or(-1));
  const std::optional<std::string> bytes = read_all(file.get(), kMaxDescriptionBytes);
  if (!bytes) throw_errno("read the launch description");
  decode_launch(*bytes, description);
}

void tie_to_supervisor() {
  // Both are reset by a change of id, so they come after it. Had the supervisor died before this,
  // its channels would be closed, and that ends init too.
  check(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "close init to debuggers");
  check(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "tie init to the supervisor");
  check(setsid(), "start a session");
}

void take_identity(const InitSetup& setup) {
  const plan::Identity& identity = setup.spec.identity;
  if (identity.mode == plan::Identity::Mode::Same && !setup.spec.engine) {
    map_own_ids(identity);
  } else {
    expect_message(setup.supervisor.setup, InitMessage::Kind::IdsMapped);
  }
  assume_identity(identity);
}

// A mount for each place in the plan that shows something made elsewhere.
std::vector<Fd> gather_sources(InitSetup& setup, Fd terminals) {
  const plan::LaunchSpec& spec = setup.spec;
  std::vector<Fd> sources = setup.sources.empty() ? open_sources(spec) : std::move(setup.sources);
  mount_staged(spec, sources);
  sources.at(plan::mount_at(spec.mounts, "/dev/pts") - spec.mounts.data()) =
      terminals ? std::move(terminals) : make_terminal_file_system();
  if (setup.overlays) setup.overlays->mount(sources);
  return sources;
}

Limiter::Storage storage_of(const InitSetup& setup) {
  const plan::LaunchSpec& spec = setup.spec;
  Limiter::Storage storage{kTemporaryStore, plan::writable_grants(spec)};
  const plan::Mount* home = plan::mount_at(spec.mounts, spec.locations.home);
  if (home != nullptr && home->kind == plan::Mount::Kind::Home) {
    storage.home = home->path;
    storage.on_disk.push_back(home->path);
  }
  if (setup.overlays && spec.sudo) storage.on_disk.push_back(setup.overlays->changes_path());
  if (setup.engine) storage.images = setup.engine->store_path();
  return storage;
}

struct Child {
  pid_t pid = 0;
  Channel channel;
  Channel spawner;
};

Child fork_command(InitSetup& setup, const Fd& terminal, const Fd& landlock_rules) {
  const Fd kernel_settings(check(open("/proc/sys", O_PATH | O_CLOEXEC), "open /proc/sys"));
  scatter_process_ids(kernel_settings);
  auto [here, there] = Channel::make_pair();
  std::pair<Channel, Channel> spawner;
  if (setup.streams.exec_requests) spawner = Channel::make_pair();
  const Channel engine = setup.engine ? setup.engine->take_link() : Channel();
  const pid_t pid = check(setup.limiter->fork_command(), "start the command");
  if (pid == 0) {
    setup.late_covers = {};
    setup.streams.guard.reset();
    become_command({setup.spec, setup.streams, terminal, landlock_rules, kernel_settings, there,
                    setup.supervisor.setup, *setup.limiter, spawner.second, engine});
  }
  setup.streams.streams = {};
  setup.streams.named.clear();
  return {pid, std::move(here), std::move(spawner.first)};
}

void release_command(const InitSetup& setup, const Channel& command, Pty pty) {
  send_message(command, InitMessage::Kind::RootReady);
  send_message(setup.supervisor.control, InitMessage::Kind::RootReady, pty.master);
  pty = {};
  // Until it has executed, and so closed its end, `setup` is the command's to read.
  expect_silence(command);
  close_range(STDIN_FILENO, STDERR_FILENO, 0);
}

[[noreturn]] void conclude_run(const InitSetup& setup, Outcome outcome) {
  outcome.lost_engine = setup.engine && !setup.engine->stop();
  kill_and_reap_all();
  setup.limiter->conclude(outcome);
  send_outcome(setup.supervisor.control, outcome);
  outlive_sweep();
}

void run_init(InitSetup& setup) {
  const plan::LaunchSpec& spec = setup.spec;
  setup.limiter = make_limiter(std::move(setup.limits));
  if (setup.system_trees) setup.overlays.emplace(spec, std::move(*setup.system_trees));
  check(prctl(PR_SET_NAME, "corral-init", 0, 0, 0), "name init");
  check(sethostname(plan::kHostName.data(), plan::kHostName.size()), "name the host");
  EventLoop loop;
  Reaper reaper(loop, setup.supervisor, *setup.limiter);
  setup.limiter->begin_init();
  take_identity(setup);
  tie_to_supervisor();
  end_stage("init: take an identity");
  if (spec.engine) setup.engine.emplace(spec, setup.engine_stores, *setup.limiter);

  // The command locks itself on another core meanwhile, and waits to be released.
  const Fd landlock_rules = make_landlock_ruleset(spec.locks);
  const auto& users_terminal = setup.streams.terminal;
  Fd terminals = users_terminal ? make_terminal_file_system() : Fd();
  Pty pty = users_terminal ? open_controlling_pty(terminals, *users_terminal) : Pty{};
  Child command = fork_command(setup, pty.command_side, landlock_rules);
  end_stage("init: fork the command");

  Root root(spec, gather_sources(setup, std::move(terminals)));
  end_stage("init: build the root");
  add_landlock_rules(landlock_rules, spec, root);
  CoverWatch covers(root, spec.mounts.size(), loop);
  end_stage("init: Landlock rules and watches");
  // As late as can be: an unmount waits for whatever the other cores are doing in the kernel.
  root.enter();
  const LateCoverServer late_covers(setup.late_covers, root, loop);
  SpecialFileCovers special_files(spec, loop);
  if (const auto note = special_files.note_of_frozen()) report(*note);
  const GuardService guard(Channel(std::move(setup.streams.guard)), loop);
  if (spec.gvisor) share_mounts_with_gvisor();
  setup.limiter->watch(loop, storage_of(setup), [&](Limit limit) { reaper.end_over(limit); });
  GrantService grants(setup.supervisor.setup, *setup.limiter, loop);
  reaper.on_grant([&](InitMessage request) { grants.serve(std::move(request)); });
  end_stage("init: enter the root");

  release_command(setup, command.channel, std::move(pty));
  std::optional<ExecService> sessions;
  if (setup.streams.exec_requests) {
    sessions.emplace(
        loop, ExecService::Setup{spec, landlock_rules, setup.supervisor.control, *setup.limiter},
        Channel(std::move(setup.streams.exec_requests)), std::move(command.spawner));
    reaper.on_child_end([&](pid_t child, int status) { sessions->note_end(child, status); });
  }
  conclude_run(setup, reaper.wait_for(setup.streams.has_no_command ? 0 : command.pid));
}

[[noreturn]] void become_init(std::span<char*> words) {
  end_stage("init: load the program");
  InitSetup setup;
  try {
    read_description(words, setup);
    run_init(setup);
  } catch (const std::exception& failure) {
    if (setup.supervisor.setup.fd() < 0) {
      report(failure.what());
      _exit(kExitRefused);
    }
    send_failure(setup.supervisor.setup, failure);
    send_failure(setup.supervisor.control, failure);
  }
  end_without_supervisor();
}

}  // namespace
}  // namespace corral::sandbox

int main(int count, char** words) {
  corral::sandbox::become_init({words, static_cast<std::size_t>(count)});
}
