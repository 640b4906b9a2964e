#include "run/control/socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"
#include "base/macos/descriptors.h"
#include "base/macos/sandbox_calls.h"
#include "run/control/answered.h"

// Gives the calling thread a current folder of its own, or with -1 takes it away.
extern "C" int pthread_fchdir_np(int folder);

namespace corral::run {
namespace {

// An address holds 104 bytes, so the socket is named from within its folder.
int call_by_name(const record::StoredRun& run, const Fd& socket, decltype(&bind) call) {
  sockaddr_un address{.sun_family = AF_UNIX};
  run.socket_name().copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd folder(open(run.project_state.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || pthread_fchdir_np(folder.get()) != 0) return -1;
  const int result =
      call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  const int saved = errno;
  pthread_fchdir_np(-1);
  errno = saved;
  return result;
}

Fd make_control_socket(bool nonblocking) {
  return adopt_descriptor(check(socket(AF_UNIX, SOCK_STREAM, 0), "make a socket"), nonblocking);
}

std::optional<pid_t> peer_process(int socket) {
  pid_t peer = 0;
  socklen_t length = sizeof peer;
  if (getsockopt(socket, SOL_LOCAL, LOCAL_PEERPID, &peer, &length) < 0 || peer <= 0)
    return std::nullopt;
  return peer;
}

}  // namespace

// Its folder is the user's alone.
Fd listen_for_control(const record::StoredRun& run) {
  Fd listener = make_control_socket(true);
  check(call_by_name(run, listener, bind), "make the control socket in", run.project_state);
  check(listen(listener.get(), SOMAXCONN), "listen on the control socket");
  return listener;
}

std::optional<Channel> accept_control(int listener) {
  Fd peer = adopt_descriptor(accept(listener, nullptr, nullptr), true);
  if (!peer) return std::nullopt;
  return Channel(std::move(peer));
}

Channel::Message ask_run(const record::StoredRun& run, std::string_view message,
                         std::chrono::seconds patience) {
  const timeval limit{patience.count(), 0};
  Fd socket = make_control_socket(false);
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    check(setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit),
          "set a socket's time limit");
  }
  check(call_by_name(run, socket, connect), "reach run", run.id());
  const Channel channel(std::move(socket));
  Channel::Message reply;
  Channel::Status status = channel.send(message);
  if (status == Channel::Status::Done) status = channel.receive(reply);
  check_answered(run, status);
  return reply;
}

std::optional<pid_t> find_supervisor(const record::StoredRun& run) {
  const Fd link = make_control_socket(true);
  return call_by_name(run, link, connect) == 0 ? peer_process(link.get()) : std::nullopt;
}

bool is_from_the_user(const Channel& peer, const Channel::Message& /*message*/) {
  uid_t user = 0;
  gid_t group = 0;
  const std::optional<pid_t> sender = peer_process(peer.fd());
  return getpeereid(peer.fd(), &user, &group) == 0 && user == geteuid() && sender &&
         sandbox_check(*sender, nullptr, 0) == 0;
}

}  // namespace corral::run
