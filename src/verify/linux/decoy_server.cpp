#include "verify/linux/decoy_server.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/error.h"
#include "verify/linux/actions.h"

namespace corral::verify {
namespace {

constexpr int kGlanceMilliseconds = 5;
constexpr int kBacklog = 16;

void greet(int server) {
  SocketAddress peer;
  std::array<char, 512> request{};
  const Fd client(accept(server, nullptr, nullptr));
  const int from = client ? client.get() : server;
  if (recvfrom(from, request.data(), request.size(), 0, peer.get(), &peer.length) < 0) return;
  // In HTTP, since the gateway relays nothing else in answer to a request.
  const std::string reply = std::string("HTTP/1.1 204 ") + kDecoyName + "\r\n\r\n";
  sendto(from, reply.data(), reply.size(), MSG_NOSIGNAL, client ? nullptr : peer.get(),
         client ? 0 : peer.length);
}

}  // namespace

SocketAddress unix_address(const std::string& name) {
  return SocketAddress::of_path(name.starts_with('@') ? '\0' + name.substr(1) : name);
}

std::optional<std::string> ask_decoy(int type, const SocketAddress& address,
                                     std::string_view request) {
  const Fd client(socket(address.family(), type, 0));
  if (!client) return std::nullopt;
  setsockopt(client.get(), SOL_SOCKET, SO_RCVTIMEO, &kReplyPatience, sizeof kReplyPatience);
  std::array<char, 64> reply{};
  if (connect(client.get(), address.get(), address.length) < 0 ||
      send(client.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0 ||
      recv(client.get(), reply.data(), reply.size() - 1, 0) < 0) {
    return std::nullopt;
  }
  const std::string_view text(reply.data());
  return std::string(text.substr(0, text.find('\r')));
}

// One that cannot be bound leaves its control failing, and so its probe inconclusive.
void DecoyServer::add_unix(const std::string& name, int type) {
  Fd server(socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
  const SocketAddress address = unix_address(name);
  if (name.size() >= sizeof(sockaddr_un::sun_path)) return;
  if (bind(server.get(), address.get(), address.length) < 0) return;
  if (name.starts_with('/')) chmod(name.c_str(), 0777);  // so that its mode is not what holds
  if (type == SOCK_STREAM) listen(server.get(), kBacklog);
  sockets_.push_back(std::move(server));
}

std::string DecoyServer::add_loopback(const std::string& address, int type) {
  const Endpoint endpoint{IpAddress::parse(address).value(), 0};
  const int family = endpoint.address.is_v4() ? AF_INET : AF_INET6;
  Fd server(socket(family, type | SOCK_CLOEXEC, 0));
  SocketAddress bound = endpoint.for_family(family);
  if (bind(server.get(), bound.get(), bound.length) < 0) return "0";
  if (type == SOCK_STREAM) listen(server.get(), kBacklog);
  check(getsockname(server.get(), bound.get(), &bound.length), "find a decoy's port");
  sockets_.push_back(std::move(server));
  return std::to_string(Endpoint::from(bound.get(), bound.length).value().port);
}

void DecoyServer::start(const std::string& late_path) {
  Pipe ready = make_pipe();
  process_.emplace([&]() -> int {
    prctl(PR_SET_NAME, kDecoyName, 0, 0, 0);
    prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);  // or Yama would stop the control
    ready.writer.reset();
    serve(late_path);
  });
  ready.writer.reset();
  read_all(ready.reader.get(), 0);
  sockets_.clear();
}

void DecoyServer::serve(std::string late_path) {
  for (;;) {
    if (!late_path.empty() && access((late_path + kWantedSuffix).c_str(), F_OK) == 0) {
      // It is listening by the time that it has its name.
      add_unix(late_path + ".new", SOCK_STREAM);
      rename((late_path + ".new").c_str(), late_path.c_str());
      late_path.clear();
    }
    std::vector<pollfd> waits;
    waits.reserve(sockets_.size());
    for (const Fd& server : sockets_) waits.push_back({server.get(), POLLIN});
    poll(waits.data(), waits.size(), late_path.empty() ? -1 : kGlanceMilliseconds);
    for (const pollfd& wait : waits) {
      if (wait.revents != 0) greet(wait.fd);
    }
  }
}

}  // namespace corral::verify
