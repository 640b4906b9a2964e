#include "sandbox/linux/init/guard_service.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/shortage.h"
#include "base/test_switches.h"
#include "plan/git_help.h"
#include "sandbox/guard_link.h"
#include "sandbox/linux/descriptors.h"
#include "sandbox/linux/init/reaper.h"
#include "sandbox/linux/init/root/mount_api.h"
#include "sandbox/linux/init/root/root.h"

namespace corral::sandbox {
namespace {

int end_note = -1;  // a signal's handler needs it

void carry_out(const BindRequest& request, const Fd& copies) {
  const Fd source = open_no_links(request.source.starts_with('/') ? AT_FDCWD : copies.get(),
                                  request.source, O_PATH);
  const Fd target = open_no_links(AT_FDCWD, request.target, O_PATH);
  struct stat status {};
  if (!source || !target || fstat(target.get(), &status) < 0) throw_errno("cover", request.target);
  if (request.target_inode != 0 && status.st_ino != request.target_inode) {
    throw SystemError("cover " + request.target, ESTALE);
  }
  const Fd tree = clone_tree(source.get(), "", request.target);
  if (request.is_read_only) restrict_tree(tree.get(), MOUNT_ATTR_RDONLY, request.target);
  if (!attach(tree.get(), target.get())) throw_errno("cover", request.target);
}

// In place of SIGKILL. A signal from the sandbox has a sender's pid, and one from outside has none.
void outlive_supervisor() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int, siginfo_t* signal, void*) {
    if (signal->si_pid == 0) end_without_supervisor();
  };
  check(sigaction(SIGPWR, &action, nullptr), "tie init to the supervisor");
  check(prctl(PR_SET_PDEATHSIG, SIGPWR, 0, 0, 0), "tie init to the supervisor");
}

}  // namespace

GuardService::GuardService(Channel guard, EventLoop& loop) : guard_(std::move(guard)) {
  if (guard_.fd() < 0) return;
  const std::string copies = join_path(plan::kGuardFolder, kCopiesName);
  copies_ = open_no_links(AT_FDCWD, copies, O_PATH);
  if (!copies_) throw_if_shortage("open", copies);
  if (copies_)
    carry_out({join_path(parent_of(kLandlockCanary), "folder"), copies, 0, true}, copies_);
  Channel::Message message;
  while (message.bytes != kGuardReady) {
    const Channel::Status status = guard_.receive(message);
    if (status == Channel::Status::Closed) throw Error("the guard could not send init its covers");
    if (status != Channel::Status::Done) throw_errno("read a message from the guard");
    const std::optional<BindRequest> request = decode_bind_request(message.bytes);
    try {
      if (request && !is_dropped("mounts")) carry_out(*request, copies_);
    } catch (const SystemError& failure) {
      // The host has just replaced it, which the guard will see.
      if (failure.code() != ENOENT && failure.code() != ESTALE) throw;
    }
  }
  if (!message.fds.empty()) end_note = message.fds.front().release();
  outlive_supervisor();
  const Fd proc(check(open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open /proc"));
  if (guard_.send(kGuardReady, std::array{proc.get()}) != Channel::Status::Done) {
    throw_errno("answer the guard");
  }
  requests_ = loop.on_readable(guard_.fd(), [this] { serve(); });
}

void GuardService::serve() {
  Channel::Message message;
  if (guard_.receive(message) != Channel::Status::Done) {
    requests_.cancel();
    guard_ = {};
    return;
  }
  const std::optional<BindRequest> request = decode_bind_request(message.bytes);
  try {
    if (request) carry_out(*request, copies_);
    guard_.send(request ? kBindDone : kBindFailed);
  } catch (const SystemError&) {
    guard_.send(kBindFailed);
  }
}

void outlive_sweep() {
  close_all_but({end_note});  // so that nobody is left waiting for an answer
  while (true) pause();
}

void end_without_supervisor() {
  if (getpid() == 1) kill_and_reap_all();
  if (end_note >= 0) fchmod(end_note, S_IRUSR);
  _exit(kExitRefused);
}

}  // namespace corral::sandbox
