#pragma once

#include <sys/types.h>

#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/event_loop.h"
#include "plan/launch_spec.h"
#include "sandbox/linux/launcher/dispatch/borrowed_socket.h"

namespace corral::sandbox {

// An address that the supervisor may use for the command. If it names a file, it leads to the very
// file that was checked, for as long as this lives.
struct CheckedAddress {
  SocketAddress address;
  Fd file;
};

// Knows which socket files the command may reach: those bound inside, and those granted by name.
// It stands in for Landlock's socket right.
class SocketFiles {
 public:
  static constexpr std::size_t kMaxFiles = 4096;  // one more bind fails with ENOBUFS

  SocketFiles(const plan::LaunchSpec& spec, EventLoop& loop);

  // For a socket that is about to be bound. The kernel is asked afterwards which file it made.
  void await_bind(Fd socket);

  // Throws CallFailed with EACCES for a socket of the host's.
  CheckedAddress check_address(const Call& call, const SocketAddress& address);

 private:
  struct Binding {
    Fd socket;
    EventLoop::Clock::time_point since;
  };

  void remember(Fd file);
  void settle_bindings();

  EventLoop& loop_;
  std::list<Binding> bindings_;
  // Holding each file open keeps its number from passing to another.
  std::map<std::pair<dev_t, ino_t>, Fd> files_;
  EventLoop::Wait settling_;
};

// Empty unless it is the address of a Unix socket with a path.
std::string file_named_by(const SocketAddress& address);

// "/proc/self/fd/NUMBER/REST". Programs get round the length limit on addresses this way.
struct DescriptorPath {
  int number = 0;
  std::string rest;

  static std::optional<DescriptorPath> parse(std::string_view path);
};

}  // namespace corral::sandbox
