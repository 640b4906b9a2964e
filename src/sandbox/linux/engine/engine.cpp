#include "sandbox/linux/engine/engine.h"

#include <fmt/format.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/children.h"
#include "base/files.h"
#include "base/open_files.h"
#include "base/report.h"
#include "base/shortage.h"
#include "plan/containers.h"
#include "plan/network.h"
#include "sandbox/linux/command/seccomp.h"
#include "sandbox/linux/descriptors.h"
#include "sandbox/linux/engine/layout.h"
#include "sandbox/linux/engine/refusal.h"
#include "sandbox/linux/init/limits/limiter.h"
#include "sandbox/linux/init/root/mount_api.h"
#include "sandbox/linux/init/root/root.h"
#include "sandbox/linux/init/root/sources.h"
#include "sandbox/linux/messages.h"
#include "sandbox/linux/namespaces.h"

namespace corral::sandbox {
namespace {

constexpr int kEngineStopMilliseconds = (kSecondsToStop + 2) * 1000;
constexpr const char* kViewSite = "/view";

struct EngineSetup {
  const plan::LaunchSpec& spec;
  const Channel& init;
  const Channel& server;
  Fd fuse_device;  // only its name: the kernel wants it opened in the engine's user namespace
};

// All that the engine gets of the host directly. It is built before the engine's user namespace,
// so the kernel locks these mounts as they are.
void enter_first_root(const plan::LaunchSpec& sandbox, const EngineStores& stores) {
  using Kind = plan::Mount::Kind;
  plan::LaunchSpec spec{.locations = sandbox.locations, .limits = sandbox.limits};
  for (const plan::Mount& mount : sandbox.mounts) {
    if (mount.kind == Kind::Device || mount.path == kCpuFolder) put_mount(spec, mount);
  }
  put_mount(spec, {Kind::Processes, "/proc", FileKind::Folder, true});
  put_mount(spec, {Kind::Temporary, kViewSite});
  put_mount(spec, {Kind::Host, kOwnStore, FileKind::Folder, true, stores.own});
  if (!stores.borrowed.empty())
    put_mount(spec, {Kind::Host, kBorrowedStore, FileKind::Folder, false, stores.borrowed});
  check(unshare(CLONE_NEWNS), "create the engine's namespaces");
  Root(spec, open_sources(spec)).enter();
}

void mount_view(const EngineSetup& setup) {
  const Fd device(
      check(open(path_of_descriptor(setup.fuse_device.get()).c_str(), O_RDWR | O_CLOEXEC),
            "open /dev/fuse"));
  const std::string options = fmt::format(
      "fd={},rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions", device.get());
  check(mount("corral", kViewSite, "fuse", MS_NOSUID | MS_NODEV, options.c_str()),
        "mount the engine's view of the sandbox");
  if (setup.server.send("fuse", std::array{device.get()}) != Channel::Status::Done)
    throw_errno("start the engine's file server");
}

// From here on it is the command's to steer.
[[noreturn]] void start_engine_program(const EngineSetup& setup, int listener) {
  pollfd first_call{listener, POLLIN, 0};
  while (poll(&first_call, 1, -1) <= 0) {
  }
  check(chdir(kViewSite), "enter the engine's view");
  // This tells the kernel that closing a file there waits for nothing. init closes copies of them.
  check(Fd(open(plan::kEngineProgram + 1, O_RDONLY)).get(), "open", plan::kEngineProgram);
  check(syscall(SYS_pivot_root, ".", kFirstRoot + 1), "enter the engine's view");
  check(dup2(first_call.fd, STDIN_FILENO), "hand over the engine's socket");
  check(dup2(setup.server.fd(), STDOUT_FILENO), "hand over the engine's link");
  const plan::EngineSpec& engine = setup.spec.engine.value();
  const std::vector<std::string> words{plan::kEngineProgram, "serve", engine.podman, engine.crun};
  std::vector<std::string> variables{"PATH=" + setup.spec.command.search_path};
  for (const auto& [name, value] : setup.spec.command.environment) {
    if (value == plan::kCaBundlePath) variables.push_back(fmt::format("{}={}", name, value));
  }
  execve(plan::kEngineProgram, null_terminated(words).data(), null_terminated(variables).data());
  throw_errno("run", plan::kEngineProgram);
}

[[noreturn]] void become_engine(EngineSetup& setup, Pipe mapped) {
  try {
    mapped.writer.reset();
    const std::optional<std::string> word = read_all(mapped.reader.get(), 1);
    if (!word) throw_errno("wait for the engine's ids");
    if (word != "y") _exit(kExitRefused);
    check(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "close the engine to debuggers");
    check(prctl(PR_SET_NAME, "corral-engine", 0, 0, 0), "name the engine");
    mount_view(setup);
    setup.fuse_device.reset();
    close_all_but({setup.server.fd(), setup.init.fd()});
    install_engine_seccomp(setup.spec);
    // Until it executes, a signal can only mean that the run is over.
    std::signal(SIGTERM, [](int) { _exit(0); });
    const Fd network(check(open("/proc/self/ns/net", O_RDONLY), "open the engine's network"));
    const Fd self(static_cast<int>(check(syscall(SYS_pidfd_open, getpid(), 0), "open a pidfd")));
    send_message(setup.init, InitMessage::Kind::Locked, 0, std::array{network.get(), self.get()});
  } catch (const std::exception& failure) {
    send_failure(setup.init, failure);
    _exit(kExitRefused);
  }
  exit_with([&]() -> int {
    close(setup.init.fd());
    Channel::Message listener;
    while (setup.server.receive(listener) == Channel::Status::Failed && may_try_again()) {
    }
    if (listener.fds.empty()) return 0;
    try {
      start_engine_program(setup, listener.fds[0].get());
    } catch (const Error& failure) {
      refuse_all_callers(listener.fds[0].get(), setup.server.fd(), failure.what());
    }
  });
}

// Whoever makes a user namespace has every right in it. So a subordinate id does, and not the
// command's.
void fork_engine(EngineSetup& setup, const EngineStores& stores) {
  const host::SubordinateIds& ids = setup.spec.engine.value().ids;
  const Fd null(check(open("/dev/null", O_RDWR), "open /dev/null"));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    check(dup2(null.get(), stream), "let go of the standard streams");
  check(setsid(), "start a session");
  enter_first_root(setup.spec, stores);
  check(setgroups(0, nullptr), "drop the user's groups");
  check(setresgid(ids.first_group, ids.first_group, ids.first_group), "take a subordinate id");
  check(setresuid(ids.first_user, ids.first_user, ids.first_user), "take a subordinate id");
  // The child's id maps belong to the user only while the child can be dumped.
  check(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), "open the engine's id maps");
  Pipe mapped = make_pipe();
  const pid_t engine =
      fork_into_namespaces(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP);
  if (engine == 0) become_engine(setup, std::move(mapped));
  for (const auto& [name, first] : {std::pair{"uid", ids.first_user}, {"gid", ids.first_group}}) {
    const Fd map(open(fmt::format("/proc/{}/{}_map", engine, name).c_str(), O_WRONLY));
    if (!write_all(map.get(), fmt::format("0 {} {}", first, host::SubordinateIds::kCount)))
      throw_errno("map the engine's ids");
  }
  if (!write_all(mapped.writer.get(), "y")) throw_errno("start the engine");
}

}  // namespace

Engine::Engine(const plan::LaunchSpec& spec, const EngineStores& stores, Limiter& limiter)
    : store_(open_no_links(AT_FDCWD, stores.own, O_PATH | O_DIRECTORY)) {
  check(store_.get(), "open", stores.own);
  const host::SubordinateIds& ids = spec.engine.value().ids;
  check(fchownat(store_.get(), "", ids.first_user, ids.first_group, AT_EMPTY_PATH),
        "give the engine", stores.own);
  auto [here, there] = Channel::make_pair();
  Channel server;
  std::tie(link_, server) = Channel::make_pair();
  const pid_t parent = check(limiter.fork_command(), "start the engine");
  if (parent == 0) {
    try {
      limiter.bind_command();
      close_all_but({there.fd(), server.fd()});
      EngineSetup setup{spec, there, server,
                        Fd(check(open("/dev/fuse", O_PATH), "open /dev/fuse"))};
      fork_engine(setup, stores);
    } catch (const std::exception& failure) {
      send_failure(there, failure);
    }
    _exit(0);
  }
  there = {};
  wait_for_child(parent);
  InitMessage locked = expect_message(here, InitMessage::Kind::Locked);
  // The engine makes its bridges there. The rules in a network enforce nothing, so it may.
  check(setns(locked.fds.at(0).get(), CLONE_NEWNET), "join the engine's network");
  process_ = std::move(locked.fds.at(1));
}

std::string Engine::store_path() const {
  return path_of_descriptor(store_.get());
}

bool Engine::stop() const {
  pollfd ended{process_.get(), POLLIN, 0};
  if (poll(&ended, 1, 0) > 0) return false;
  syscall(SYS_pidfd_send_signal, process_.get(), SIGTERM, nullptr, 0);
  poll(&ended, 1, kEngineStopMilliseconds);
  return true;
}

}  // namespace corral::sandbox
