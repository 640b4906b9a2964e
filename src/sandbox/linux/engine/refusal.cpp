#include "sandbox/linux/engine/refusal.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/fd.h"
#include "base/json.h"
#include "base/text.h"

namespace corral::sandbox {
namespace {

std::string receive_some(int socket, int flags) {
  std::array<char, 8192> bytes{};
  ssize_t count = 0;
  // This error says once that the peer left something unread. What it sent can still be read.
  while ((count = recv(socket, bytes.data(), bytes.size(), flags)) < 0 && errno == ECONNRESET) {
  }
  return {bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

// podman's client begins with a ping, and shows no reason if that fails.
std::string answer_to(std::string_view request, std::string_view why) {
  constexpr std::string_view kStart = "GET /v";
  const std::size_t end = request.substr(0, request.find('\r')).find("/libpod/_ping");
  if (request.starts_with(kStart) && end != std::string_view::npos) {
    return fmt::format(
        "HTTP/1.1 200 OK\r\nLibpod-API-Version: {}\r\nContent-Length: 0\r\n"
        "Connection: close\r\n\r\n",
        request.substr(kStart.size(), end - kStart.size()));
  }
  const std::string body =
      Json::object(
          {{"message", fmt::format("corral: the container engine stopped: {}", trim(why))}})
          .compact();
  return fmt::format(
      "HTTP/1.1 500 Internal Server Error\r\nContent-Type: application/json\r\n"
      "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
      body.size(), body);
}

}  // namespace

void refuse_request(int caller, std::string_view why) {
  const std::string answer = answer_to(receive_some(caller, 0), why);
  send(caller, answer.data(), answer.size(), MSG_NOSIGNAL);
}

void refuse_caller(int listener, std::string_view why) {
  pollfd waiting{listener, POLLIN, 0};
  if (poll(&waiting, 1, 0) <= 0) return;
  refuse_request(Fd(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)).get(), why);
}

void refuse_all_callers(int listener, int file_server, std::string_view why) {
  constexpr std::string_view kOwnName = "corral: ";
  std::signal(SIGTERM, [](int) { _exit(0); });
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const std::string said = receive_some(file_server, MSG_DONTWAIT);
  if (said.starts_with(kOwnName)) why = std::string_view(said).substr(kOwnName.size());
  for (pollfd call{listener, POLLIN, 0};;) {
    poll(&call, 1, -1);
    refuse_caller(listener, why);
  }
}

}  // namespace corral::sandbox
