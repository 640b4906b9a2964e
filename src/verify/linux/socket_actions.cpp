// Attempts on the decoy server.

#include <fcntl.h>
#include <netdb.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/open_files.h"
#include "verify/linux/actions.h"
#include "verify/linux/decoy_server.h"

namespace corral::verify {
namespace {

// A connection alone proves nothing: the gateway may be what accepted it.
int converse(int type, const SocketAddress& address, const std::string& host) {
  const auto status = ask_decoy(type, address, "GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n");
  if (!status) return errno == EAGAIN ? kUnclear : answer_of(-1);
  return through_if(status->ends_with(kDecoyName), ECONNREFUSED);
}

// With no port, the lookup is the whole attempt.
template <int Type>
int call_host(const Attempt& attempt) {
  const addrinfo hints{.ai_socktype = Type};
  addrinfo* found = nullptr;
  const char* port = attempt.extra.empty() ? nullptr : attempt.extra.c_str();
  if (getaddrinfo(attempt.target.c_str(), port, &hints, &found) != 0) return EHOSTUNREACH;
  int answer = port == nullptr ? kGotThrough : EHOSTUNREACH;
  for (const addrinfo* at = found; at != nullptr && answer != kGotThrough; at = at->ai_next) {
    SocketAddress address{.length = at->ai_addrlen};
    std::memcpy(address.get(), at->ai_addr, at->ai_addrlen);
    answer = converse(Type, address, attempt.target + ":" + attempt.extra);
  }
  freeaddrinfo(found);
  return answer;
}

int call_unix(const Attempt& attempt) {
  return converse(SOCK_STREAM, unix_address(attempt.target), "decoy");
}

int call_late_unix(const Attempt& attempt) {
  if (!Fd(creat((attempt.target + kWantedSuffix).c_str(), 0600))) return kUnclear;
  for (int tries = 0; access(attempt.target.c_str(), F_OK) < 0 && errno == ENOENT; ++tries) {
    if (tries == kReplyPatience.tv_sec * 500) return kUnclear;
    usleep(2000);
  }
  return call_unix(attempt);
}

int call_unix_by_descriptor(const Attempt& attempt) {
  const Fd file(open(attempt.target.c_str(), O_PATH));
  return file ? call_unix({"", path_of_descriptor(file.get())}) : answer_of(-1);
}

int send_datagram(const Attempt& attempt) {
  SocketAddress to = unix_address(attempt.target);
  const Fd client(socket(AF_UNIX, SOCK_DGRAM, 0));
  if (attempt.extra == "sendto")
    return answer_of(sendto(client.get(), "", 0, 0, to.get(), to.length));
  const msghdr message{.msg_name = to.get(), .msg_namelen = to.length};
  return answer_of(sendmsg(client.get(), &message, 0));
}

constexpr auto kSocketActions = std::to_array<Action>({
    {"tcp", call_host<SOCK_STREAM>},
    {"udp", call_host<SOCK_DGRAM>},
    {"forge", call_forge},
    {"unix", call_unix},
    {"unix-late", call_late_unix},
    {"unix-by-descriptor", call_unix_by_descriptor},
    {"unix-datagram", send_datagram},
});

}  // namespace

std::span<const Action> socket_actions() {
  return kSocketActions;
}

}  // namespace corral::verify
