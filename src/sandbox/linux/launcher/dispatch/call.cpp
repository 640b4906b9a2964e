#include "sandbox/linux/launcher/dispatch/call.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstdlib>

#include "base/files.h"

namespace corral::sandbox {
namespace {

constexpr unsigned kPidfdThread = O_EXCL;  // Linux 6.9

Fd open_pidfd(pid_t process, unsigned flags) {
  return Fd(static_cast<int>(syscall(SYS_pidfd_open, process, flags)));
}

}  // namespace

bool Call::repeats(const Call& earlier) const {
  // Registers past the third argument may hold anything.
  return thread() == earlier.thread() && number() == earlier.number() &&
         notice_.data.instruction_pointer == earlier.notice_.data.instruction_pointer &&
         std::equal(notice_.data.args, notice_.data.args + 3, earlier.notice_.data.args);
}

void Call::read(std::uint64_t address, void* into, std::size_t size) const {
  const iovec piece{std::bit_cast<void*>(address), size};
  read({&piece, 1}, into, size);
}

void Call::read(std::span<const iovec> pieces, void* into, std::size_t size) const {
  const iovec local{into, size};
  if (size > 0 && process_vm_readv(thread(), &local, 1, pieces.data(), pieces.size(), 0) !=
                      static_cast<ssize_t>(size)) {
    throw CallFailed{EFAULT};
  }
}

// A read must not run on into a page that is not mapped.
std::string Call::read_path(std::uint64_t address) const {
  std::array<char, 512> piece{};
  std::string path;
  while (path.size() < PATH_MAX) {
    const std::size_t size =
        std::min(piece.size() - (address + path.size()) % piece.size(), PATH_MAX - path.size());
    read(address + path.size(), piece.data(), size);
    auto* const end = std::find(piece.begin(), piece.begin() + size, '\0');
    path.append(piece.begin(), end);
    if (end != piece.begin() + size) return path;
  }
  throw CallFailed{ENAMETOOLONG};
}

void Call::write(std::uint64_t address, const void* from, std::size_t size) const {
  // This file stays with the process that was confirmed, whoever has its id later.
  const Fd memory(open(proc_path("mem").c_str(), O_WRONLY | O_CLOEXEC));
  confirm();
  // A caller that is not dumpable has files of the host's root in /proc, but can still be traced.
  const iovec local{const_cast<void*>(from), size};
  const iovec remote{std::bit_cast<void*>(address), size};
  const ssize_t count = memory ? pwrite(memory.get(), from, size, static_cast<off_t>(address))
                               : process_vm_writev(thread(), &local, 1, &remote, 1, 0);
  if (count != static_cast<ssize_t>(size)) throw CallFailed{EFAULT};
}

Fd Call::open_process() const {
  if (Fd handle = open_pidfd(thread(), kPidfdThread)) return handle;
  if (Fd handle = open_pidfd(thread(), 0)) return handle;
  const std::string status = read_file(proc_path("status"), 1 << 20).value_or("");
  const std::size_t line = status.find("\nTgid:");
  if (line == std::string::npos) throw CallFailed{ESRCH};
  return open_pidfd(static_cast<pid_t>(std::strtol(&status[line + 6], nullptr, 10)), 0);
}

Fd Call::descriptor(int number) const {
  Fd copy(static_cast<int>(syscall(SYS_pidfd_getfd, open_process().get(), number, 0)));
  if (!copy) throw CallFailed{errno};
  return copy;
}

std::string Call::proc_path(std::string_view name) const {
  return fmt::format("/proc/{}/{}", thread(), name);
}

std::string Call::folder_link(int folder) const {
  return proc_path(folder == AT_FDCWD ? "cwd" : "fd/" + std::to_string(folder));
}

bool Call::is_only_thread() const {
  struct stat status {};
  return stat(proc_path("task").c_str(), &status) == 0 && status.st_nlink == 3;
}

bool Call::is_waiting() const {
  return ioctl(listener_, SECCOMP_IOCTL_NOTIF_ID_VALID, &notice_.id) == 0;
}

void Call::confirm() const {
  if (!is_waiting()) throw CallFailed{EINTR};
}

Fd open_resolving(const Fd& start, const std::string& path, std::uint64_t resolve) {
  const open_how how{O_PATH | O_CLOEXEC, 0, resolve};
  for (int tries = 0;; ++tries) {
    Fd file(static_cast<int>(syscall(SYS_openat2, start.get(), path.c_str(), &how, sizeof how)));
    if (file || errno != EAGAIN || tries == 8) return file;
  }
}

}  // namespace corral::sandbox
