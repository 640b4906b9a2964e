#include "sandbox/seatbelt/canaries.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <unistd.h>

#include <cstring>

#include "base/path.h"
#include "policy/keys_macos.h"

namespace corral::sandbox {
namespace {

constexpr int kCanaryBacklog = 4;

int error_of(bool worked) {
  return worked ? 0 : errno;
}

}  // namespace

Canaries::Canaries(const RunFolder& folder, const plan::SeatbeltSpec& spec)
    : decoy_(join_path(folder.path(), kRunDecoy)) {
  const std::string socket_path = fmt::format("{}.{}", decoy_, getpid());
  unlink(socket_path.c_str());
  listen_on(SocketAddress::of_path(socket_path));
  listen_on(Endpoint{IpAddress::v4(INADDR_LOOPBACK)}.for_family(AF_INET));
  const SocketAddress& bound = listeners_.back().second;
  const std::uint16_t port = Endpoint::from(bound.get(), bound.length).value_or(Endpoint{}).port;
  if (spec.connect_ports.contains(policy::kEveryPort) || spec.connect_ports.contains(port)) {
    listeners_.pop_back();
  }
  for (const Answer& answer : try_each()) {
    if (answer.error != 0) throw SystemError(fmt::format("set up {}", answer.action), answer.error);
  }
}

void Canaries::listen_on(const SocketAddress& wanted) {
  Fd listener(check(socket(wanted.family(), SOCK_STREAM, 0), "make a socket"));
  SocketAddress bound;
  check(bind(listener.get(), wanted.get(), wanted.length), "bind a decoy socket");
  check(listen(listener.get(), kCanaryBacklog), "listen on a decoy socket");
  check(getsockname(listener.get(), bound.get(), &bound.length), "name a decoy socket");
  listeners_.emplace_back(std::move(listener), bound);
}

std::vector<Canaries::Answer> Canaries::try_each() const {
  std::vector<Answer> answers = {
      {"a decoy read", error_of(bool{Fd(open(decoy_.c_str(), O_RDONLY))})},
      {"a decoy write", error_of(bool{Fd(open(decoy_.c_str(), O_WRONLY))})}};
  for (const auto& [listener, address] : listeners_) {
    const Fd client(socket(address.family(), SOCK_STREAM, 0));
    answers.push_back(
        {address.family() == AF_UNIX ? "a decoy socket's connection" : "a decoy TCP connection",
         error_of(client && connect(client.get(), address.get(), address.length) == 0)});
  }
  return answers;
}

void Canaries::expect_denied() const {
  for (const Answer& answer : try_each()) {
    if (answer.error == EPERM || answer.error == EACCES) continue;
    throw Error(fmt::format("Seatbelt did not deny {} ({})", answer.action,
                            answer.error == 0 ? "it worked" : std::strerror(answer.error)));
  }
}

}  // namespace corral::sandbox
