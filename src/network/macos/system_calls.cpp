#include "network/system_calls.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/macos/descriptors.h"
#include "base/macos/process.h"

namespace corral::network {

Fd open_tcp_socket(int family) {
  return adopt_descriptor(socket(family, SOCK_STREAM, 0), true);
}

Fd accept_tcp_socket(int listener) {
  return adopt_descriptor(accept(listener, nullptr, nullptr), true);
}

void keep_alive(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPALIVE, &kKeepAliveSeconds, sizeof kKeepAliveSeconds);
  setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

void hide_own_memory() {
  refuse_debuggers();
}

}  // namespace corral::network
