#include "run/control/socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/path.h"
#include "run/control/answered.h"

namespace corral::run {
namespace {

// Only a process in a pid namespace can open it, so a descriptor for it proves where its sender
// is. Looking up the peer's pid instead would race with the reuse of that pid.
constexpr const char* kOwnPidNamespace = "/proc/self/ns/pid";
constexpr int kControlBacklog = SOMAXCONN;  // each `ps` leaves one waiting on a suspended run

class ControlAddress {
 public:
  explicit ControlAddress(const record::StoredRun& run) {
    std::string path = join_path(run.project_state, run.socket_name());
    if (path.size() >= sizeof address_.sun_path) {
      folder_.reset(check(open(run.project_state.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC), "open",
                          run.project_state));
      path = fmt::format("/proc/self/fd/{}/{}", folder_.get(), run.socket_name());
    }
    path.copy(address_.sun_path, sizeof address_.sun_path - 1);
  }

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Fd folder_;
  sockaddr_un address_{AF_UNIX};
};

Fd make_control_socket(int flags) {
  return Fd(check(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), "make a socket"));
}

}  // namespace

Fd listen_for_control(const record::StoredRun& run) {
  Fd listener = make_control_socket(SOCK_NONBLOCK);
  check(fchmod(listener.get(), 0600), "restrict the control socket");  // bind gives the file this
  check(bind(listener.get(), ControlAddress(run).get(), sizeof(sockaddr_un)),
        "make the control socket in", run.project_state);
  check(listen(listener.get(), kControlBacklog), "listen on the control socket");
  return listener;
}

std::optional<Channel> accept_control(int listener) {
  Fd peer(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!peer) return std::nullopt;
  return Channel(std::move(peer));
}

Channel::Message ask_run(const record::StoredRun& run, std::string_view message,
                         std::chrono::seconds patience) {
  const timeval limit{patience.count(), 0};
  const Channel channel(make_control_socket(0));
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    check(setsockopt(channel.fd(), SOL_SOCKET, option, &limit, sizeof limit),
          "set a socket's time limit");
  }
  check(connect(channel.fd(), ControlAddress(run).get(), sizeof(sockaddr_un)), "reach run",
        run.id());
  const Fd proof(check(open(kOwnPidNamespace, O_RDONLY | O_CLOEXEC), "open", kOwnPidNamespace));
  Channel::Message reply;
  Channel::Status status = channel.send(message, std::array{proof.get()});
  if (status == Channel::Status::Done) status = channel.receive(reply);
  check_answered(run, status);
  return reply;
}

std::optional<pid_t> find_supervisor(const record::StoredRun& run) {
  const Fd link = make_control_socket(SOCK_NONBLOCK);
  ucred listener{};
  socklen_t length = sizeof listener;
  const bool is_known = connect(link.get(), ControlAddress(run).get(), sizeof(sockaddr_un)) == 0 &&
                        getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &listener, &length) == 0 &&
                        listener.pid > 0;
  return is_known ? std::optional(listener.pid) : std::nullopt;
}

bool is_from_the_user(const Channel& peer, const Channel::Message& message) {
  ucred sender{};
  socklen_t length = sizeof sender;
  struct stat theirs {};
  struct stat ours {};
  constexpr std::string_view kAction = "tell who is asking";
  check(getsockopt(peer.fd(), SOL_SOCKET, SO_PEERCRED, &sender, &length), kAction);
  if (sender.uid != geteuid() || message.fds.size() != 1) return false;
  check(fstat(message.fds[0].get(), &theirs), kAction);
  check(stat(kOwnPidNamespace, &ours), kAction);
  return theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

}  // namespace corral::run
