// Before 4.6, podman tells a client that waits for a container's removal that it exited with 0. So
// a failed `docker run --rm` would pass. This relay asks it to wait for the exit instead.

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "base/address.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sandbox/linux/helpers/engine/parts.h"

namespace corral::sandbox::engine {
namespace {

// A client sends a request's line in one piece, and waits for the answer before the next.
void copy_stream(int from, int to, bool has_requests) {
  constexpr std::string_view kAsked = "/wait?condition=removed HTTP/";
  std::array<char, 65536> buffer{};
  for (ssize_t count = 0; (count = read(from, buffer.data(), buffer.size())) > 0;) {
    std::string bytes(buffer.data(), count);
    const std::size_t at =
        has_requests && bytes.starts_with("POST /") ? bytes.find(kAsked) : bytes.npos;
    if (at < bytes.find('\n')) bytes.replace(at, kAsked.size(), "/wait?condition=next-exit HTTP/");
    if (!write_all(to, bytes)) break;
  }
  shutdown(to, SHUT_WR);
}

[[noreturn]] void relay_calls(const Fd& listener, const SocketAddress& podman) {
  std::signal(SIGCHLD, SIG_IGN);
  while (true) {
    const Fd caller(accept(listener.get(), nullptr, nullptr));
    if (!caller || fork() != 0) continue;
    const Fd server(socket(AF_UNIX, SOCK_STREAM, 0));
    if (connect(server.get(), podman.get(), podman.length) < 0) _exit(1);
    if (fork() == 0) {
      copy_stream(caller.get(), server.get(), true);
    } else {
      copy_stream(server.get(), caller.get(), false);
    }
    _exit(0);
  }
}

}  // namespace

bool loses_exit_status(const std::string& podman) {
  // NOLINTNEXTLINE(cert-env33-c): the word is quoted
  FILE* output = popen((shell_quote(podman) + " --version").c_str(), "re");
  if (output == nullptr) throw_errno("run", podman);
  const std::string text = read_all(fileno(output), 1024).value_or("");
  pclose(output);
  const std::string version = text.substr(text.rfind(' ') + 1);
  return std::pair(number_at_start<int>(version),
                   number_at_start<int>(version.substr(version.find('.') + 1))) <
         std::pair(std::optional(4), std::optional(6));
}

Fd behind_relay(const Fd& listener) {
  const std::string path = fmt::format("{}/podman-{}.sock", kOwnFolder, listener.get());
  Fd inner = listen_at(path);
  if (check(fork(), "start a relay") == 0) relay_calls(listener, SocketAddress::of_path(path));
  return inner;
}

}  // namespace corral::sandbox::engine
