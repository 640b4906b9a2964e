#include "sandbox/linux/engine/file_server.h"

#include <linux/fuse.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/address.h"
#include "base/children.h"
#include "base/error.h"
#include "base/shortage.h"
#include "plan/containers.h"
#include "sandbox/linux/command/spawner.h"
#include "sandbox/linux/engine/file_requests.h"

namespace corral::sandbox {
namespace {

void answer_request(int device, std::string_view bytes, FileRequests& requests) {
  fuse_in_header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  std::optional<std::string> body;
  int error = 0;
  try {
    body = requests.answer(header, bytes.substr(sizeof header));
    if (!body) return;
  } catch (const SystemError& failure) {
    error = failure.code();
    body.emplace();
  }
  fuse_out_header reply{static_cast<std::uint32_t>(sizeof reply + body->size()), -error,
                        header.unique};
  const std::array<iovec, 2> parts{{{&reply, sizeof reply}, {body->data(), body->size()}}};
  // It fails for good if the caller has been killed meanwhile.
  while (writev(device, parts.data(), parts.size()) < 0 && may_try_again()) {
  }
}

[[noreturn]] void serve_files(const Channel& engine) {
  check(prctl(PR_SET_NAME, kFileServerName, 0, 0, 0), "name the file server");
  umask(0);  // the kernel has applied the caller's
  rlimit files{};
  check(getrlimit(RLIMIT_NOFILE, &files), "read the limit on descriptors");
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  Channel::Message first;
  if (engine.receive(first) == Channel::Status::Failed) throw_errno("take the engine's view");
  if (first.fds.empty()) _exit(0);
  const int device = first.fds.at(0).get();
  set_nonblocking(device, true);
  FileNodes nodes;
  FileRequests requests(nodes);
  std::vector<char> buffer(kMostFileRequestBytes + FUSE_MIN_READ_BUFFER);
  while (true) {
    std::array<pollfd, 2> waits{{{device, POLLIN, 0}, {nodes.changes_fd(), POLLIN, 0}}};
    poll(waits.data(), waits.size(), -1);
    // The engine raises an event for each, as the kernel does not pass them through FUSE.
    for (const std::string& path : nodes.take_changes(waits[1].revents != 0))
      send(engine.fd(), path.data(), path.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    const ssize_t size = read(device, buffer.data(), buffer.size());
    if (size < 0 && errno == ENODEV) _exit(0);
    if (size > 0) answer_request(device, {buffer.data(), static_cast<std::size_t>(size)}, requests);
  }
}

}  // namespace

void leave_file_server(const Channel& engine) {
  const Fd listener(check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  const SocketAddress address = SocketAddress::of_path(plan::kEngineSocket);
  check(bind(listener.get(), address.get(), address.length), "bind", plan::kEngineSocket);
  check(listen(listener.get(), SOMAXCONN), "listen on", plan::kEngineSocket);
  if (engine.send("socket", std::array{listener.get()}) != Channel::Status::Done)
    throw_errno("reach the container engine");
  // As with the spawner, it is sealed before anything could look.
  constexpr const char* kStart = "start the engine's file server";
  const pid_t middle = check(fork(), kStart);
  if (middle == 0) {
    exit_with([&] {
      try {
        seal_spawner(engine);
        if (check(fork(), kStart) > 0) return 0;
      } catch (const SystemError& failure) {
        return failure.code();  // it has nowhere to print
      }
      serve_files(engine);
    });
  }
  const int status = wait_for_child(middle);
  if (status != 0) throw SystemError(kStart, WIFEXITED(status) ? WEXITSTATUS(status) : EINTR);
}

}  // namespace corral::sandbox
