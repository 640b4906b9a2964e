#include "sandbox/linux/init/root/folder_signals.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/test_switches.h"

namespace corral::sandbox {

bool FolderSignals::are_offered() {
  const Fd root(open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return !is_dropped("dnotify") && root && fcntl(root.get(), F_NOTIFY, 0) == 0;
}

FolderSignals::FolderSignals(EventLoop& loop, std::function<void()> on_change)
    : on_change_(std::move(on_change)) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGIO);
  check(sigprocmask(SIG_BLOCK, &wanted, nullptr), "block signals");
  signals_.reset(check(signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK), "receive signals"));
  readable_ = loop.on_readable(signals_.get(), [this] {
    signalfd_siginfo signal{};
    if (read(signals_.get(), &signal, sizeof signal) > 0) on_change_();
  });
}

// An open folder keeps its inode's number from being used again.
bool FolderSignals::watch(int folder) {
  struct stat status {};
  if (fstat(folder, &status) < 0) return false;
  if (folders_.contains({status.st_dev, status.st_ino})) return true;
  Fd opened(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened || fcntl(opened.get(), F_NOTIFY, DN_CREATE | DN_MULTISHOT) < 0) return false;
  folders_[{status.st_dev, status.st_ino}] = std::move(opened);
  return true;
}

}  // namespace corral::sandbox
