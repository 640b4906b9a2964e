#include "sandbox/linux/launcher/dispatch/socket_files.h"

#include <linux/openat2.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "base/numbers.h"
#include "base/open_files.h"
#include "base/path.h"

namespace corral::sandbox {
namespace {

constexpr unsigned long kOpenBoundFile = SIOCPROTOPRIVATE;  // SIOCUNIXFILE
constexpr std::chrono::seconds kBindPatience{5};
constexpr std::size_t kPathOffset = offsetof(sockaddr_un, sun_path);

Fd open_from(const std::string& start, const std::string& path, std::uint64_t resolve) {
  Fd folder(open(start.c_str(), O_PATH | O_CLOEXEC));
  if (!folder || path.empty()) return folder;
  return open_resolving(folder, path, resolve);
}

// The file that the path means to the caller.
Fd open_as_caller(const Call& call, const std::string& path) {
  if (const std::optional<DescriptorPath> own = DescriptorPath::parse(path)) {
    // The caller's own fd/ is closed to the supervisor if the caller is not dumpable.
    const Fd copy = call.descriptor(own->number);
    return open_from(path_of_descriptor(copy.get()), own->rest, RESOLVE_BENEATH);
  }
  if (path.starts_with('/')) return open_from(call.proc_path("root"), path, RESOLVE_IN_ROOT);
  Fd file = open_from(call.proc_path("cwd"), path, RESOLVE_BENEATH);
  if (file || errno != EXDEV) return file;
  const std::optional<std::string> current = read_link(call.proc_path("cwd"));
  if (!current) return {};
  return open_from(call.proc_path("root"), join_path(*current, path), RESOLVE_IN_ROOT);
}

}  // namespace

std::string file_named_by(const SocketAddress& address) {
  if (address.length <= kPathOffset || address.family() != AF_UNIX) return "";
  const char* path = reinterpret_cast<const char*>(&address.storage) + kPathOffset;
  return {path, strnlen(path, address.length - kPathOffset)};
}

std::optional<DescriptorPath> DescriptorPath::parse(std::string_view path) {
  constexpr std::string_view kOwnDescriptors = "/proc/self/fd/";
  if (!path.starts_with(kOwnDescriptors)) return std::nullopt;
  path.remove_prefix(kOwnDescriptors.size());
  const std::string_view name = path.substr(0, path.find('/'));
  const int number = number_at_start<int>(name).value_or(-1);
  if (number < 0 || name != std::to_string(number)) return std::nullopt;
  path.remove_prefix(std::min(name.size() + 1, path.size()));
  return DescriptorPath{number, std::string(path)};
}

SocketFiles::SocketFiles(const plan::LaunchSpec& spec, EventLoop& loop) : loop_(loop) {
  for (const plan::Mount& mount : spec.mounts) {
    if (mount.kind == plan::Mount::Kind::Socket)
      remember(open_no_links(AT_FDCWD, plan::source_path(mount), O_PATH));
  }
}

void SocketFiles::remember(Fd file) {
  struct stat status {};
  if (fstat(file.get(), &status) == 0) files_[{status.st_dev, status.st_ino}] = std::move(file);
}

void SocketFiles::await_bind(Fd socket) {
  // One that has a file already may be the host's, passed in as a standard stream.
  if (Fd(ioctl(socket.get(), kOpenBoundFile)) || errno != ENOENT) return;
  if (files_.size() + bindings_.size() >= kMaxFiles) {
    settle_bindings();
    std::erase_if(files_, [](const auto& entry) {
      struct stat status {};
      return fstat(entry.second.get(), &status) < 0 || status.st_nlink == 0;
    });
    if (files_.size() + bindings_.size() >= kMaxFiles) throw CallFailed{ENOBUFS};
  }
  bindings_.push_back({std::move(socket), EventLoop::Clock::now()});
  settling_ = loop_.after(std::chrono::milliseconds(1), [this] { settle_bindings(); });
}

void SocketFiles::settle_bindings() {
  const auto now = EventLoop::Clock::now();
  std::erase_if(bindings_, [&](const Binding& binding) {
    Fd file(ioctl(binding.socket.get(), kOpenBoundFile));
    if (!file) return now - binding.since > kBindPatience;
    remember(std::move(file));
    return true;
  });
  if (bindings_.empty()) return settling_.cancel();
  settling_ = loop_.after(std::chrono::milliseconds(20), [this] { settle_bindings(); });
}

CheckedAddress SocketFiles::check_address(const Call& call, const SocketAddress& address) {
  // An abstract name is looked up in the socket's own network namespace.
  const std::string path = file_named_by(address);
  if (path.empty()) return {address};
  Fd file = open_as_caller(call, path);
  struct stat status {};
  if (!file || fstat(file.get(), &status) < 0) throw CallFailed{errno};
  if (!S_ISSOCK(status.st_mode)) {
    // A file with no permission at all is the cover of a denied path.
    throw CallFailed{status.st_mode == S_IFREG ? EACCES : ECONNREFUSED};
  }
  settle_bindings();
  if (!files_.contains({status.st_dev, status.st_ino})) throw CallFailed{EACCES};
  return {SocketAddress::of_path(path_of_descriptor(file.get())), std::move(file)};
}

}  // namespace corral::sandbox
