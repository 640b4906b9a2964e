#include "network/dialer/dialer.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>

namespace corral::network {
namespace {

constexpr std::chrono::milliseconds kNextAttemptDelay(250);
constexpr std::chrono::seconds kDialTimeout(30);

}  // namespace

void send_without_delay(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Dialer::Dialer(EventLoop& loop, std::vector<Endpoint> endpoints, OpenSocket open_socket, Done done)
    : loop_(loop),
      endpoints_(std::move(endpoints)),
      open_socket_(std::move(open_socket)),
      done_(std::move(done)) {}

void Dialer::start() {
  deadline_ = loop_.after(kDialTimeout, [this] { finish({.error = ETIMEDOUT}); });
  try_next();
}

void Dialer::try_next() {
  while (next_ < endpoints_.size()) {
    if (attempts_.size() == kMaxAttempts) attempts_.pop_back();  // the best one keeps its chance
    const Endpoint& endpoint = endpoints_[next_++];
    const int family = endpoint.address.is_v4() ? AF_INET : AF_INET6;
    const SocketAddress address = endpoint.for_family(family);
    Fd socket = open_socket_(family);
    if (!socket ||
        (connect(socket.get(), address.get(), address.length) < 0 && errno != EINPROGRESS)) {
      note_failure(errno);
      continue;
    }
    const auto attempt = attempts_.insert(attempts_.end(), {endpoint, std::move(socket)});
    // A server on this machine has answered by now, and need not wait for a turn of the loop.
    pollfd ready{attempt->socket.get(), POLLOUT, 0};
    if (poll(&ready, 1, 0) == 1)
      return ready.revents == POLLOUT ? choose(*attempt) : settle(attempt);
    attempt->wait = loop_.on_writable(ready.fd, [this, attempt] { settle(attempt); });
    stagger_ = loop_.after(kNextAttemptDelay, [this] { try_next(); });
    return;
  }
  if (attempts_.empty()) finish({.error = error_});
}

void Dialer::settle(std::list<Attempt>::iterator attempt) {
  int error = 0;
  socklen_t length = sizeof error;
  if (getsockopt(attempt->socket.get(), SOL_SOCKET, SO_ERROR, &error, &length) < 0) error = errno;
  if (error == 0) return choose(*attempt);
  note_failure(error);
  attempts_.erase(attempt);
  try_next();
}

void Dialer::choose(Attempt& attempt) {
  send_without_delay(attempt.socket.get());
  finish({std::move(attempt.socket), attempt.endpoint});
}

void Dialer::note_failure(int error) {
  // A family with no route says less than any other failure.
  if (error_ == 0 || error_ == ENETUNREACH || error_ == EADDRNOTAVAIL) error_ = error;
}

void Dialer::finish(Result result) {
  attempts_.clear();
  stagger_.cancel();
  deadline_.cancel();
  const Done done = std::move(done_);
  done(std::move(result));
}

}  // namespace corral::network
