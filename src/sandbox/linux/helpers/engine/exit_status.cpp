// Before 4.6, podman tells a client that waits for a container's removal that it exited with 0. So
// a failed `docker run --rm` would pass. This relay asks it to wait for the exit instead.

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <thread>
#include <utility>

#include "base/address.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/threads.h"
#include "sandbox/linux/engine/refusal.h"
#include "sandbox/linux/helpers/engine/parts.h"

namespace corral::sandbox::engine {
namespace {

constexpr std::string_view kWaitForRemoval = "/wait?condition=removed HTTP/";

Fd call(const SocketAddress& podman) {
  Fd server(check(socket(AF_UNIX, SOCK_STREAM, 0), "make a socket"));
  check(connect(server.get(), podman.get(), podman.length), "reach podman");
  return server;
}

std::string read_some(int from) {
  std::array<char, 65536> buffer{};
  ssize_t count = 0;
  while ((count = read(from, buffer.data(), buffer.size())) < 0 && errno == ENOMEM) {
  }
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

// A client sends a request's line in one piece, and waits for the answer before the next.
void copy_requests(int from, int to, int awaited) {
  constexpr std::string_view kMethod = "POST ";
  for (std::string bytes; !(bytes = read_some(from)).empty();) {
    const std::size_t at = bytes.starts_with(kMethod) ? bytes.find(kWaitForRemoval) : bytes.npos;
    if (at < bytes.find('\n')) {
      write_all(awaited, bytes.substr(kMethod.size(), at - kMethod.size()));
      bytes.replace(at, kWaitForRemoval.size(), "/wait?condition=next-exit HTTP/");
    }
    if (!write_all(to, bytes)) break;
  }
  shutdown(to, SHUT_WR);
}

// The client may use the name again as soon as it has its answer.
void await_removal(const SocketAddress& podman, const std::string& container) try {
  constexpr int kMostTries = 500;
  constexpr useconds_t kPause = 20'000;
  for (int tries = 0; tries < kMostTries; ++tries, usleep(kPause)) {
    const Fd server = call(podman);
    write_all(server.get(), fmt::format("GET {}/json HTTP/1.0\r\n\r\n", container));
    if (read_some(server.get()).starts_with("HTTP/1.0 404")) return;
  }
} catch (const Error&) {
  return;  // the exit status matters more
}

void copy_answers(int from, int to, int awaited, const SocketAddress& podman) {
  for (std::string bytes; !(bytes = read_some(from)).empty();) {
    const bool has_exited = bytes.find("\"StatusCode\"") != bytes.npos;
    if (const std::string container = has_exited ? read_some(awaited) : ""; !container.empty())
      await_removal(podman, container);
    if (!write_all(to, bytes)) break;
  }
  shutdown(to, SHUT_WR);
}

void relay_call(const Fd& caller, const SocketAddress& podman) try {
  const Fd server = call(podman);
  std::array<int, 2> awaited{};  // takes the path of a container from one direction to the other
  check(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, awaited.data()), "make a socket pair");
  // A thread, as either direction would wait for ever if the other were killed.
  std::thread requests = new_thread([&] { copy_requests(caller.get(), server.get(), awaited[0]); });
  copy_answers(server.get(), caller.get(), awaited[1], podman);
  requests.join();
} catch (const Error& error) {
  refuse_request(caller.get(), error.what());
}

[[noreturn]] void relay_calls(const Fd& listener, const SocketAddress& podman) {
  std::signal(SIGCHLD, SIG_IGN);
  while (true) {
    const Fd caller(accept(listener.get(), nullptr, nullptr));
    const pid_t child = caller ? fork() : 1;
    if (child < 0) refuse_request(caller.get(), SystemError("start a relay", errno).what());
    if (child != 0) continue;
    relay_call(caller, podman);
    _exit(0);
  }
}

}  // namespace

bool loses_exit_status(const std::string& podman) {
  // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): the word is quoted
  FILE* output = popen((shell_quote(podman) + " --version").c_str(), "re");
  if (output == nullptr) throw_errno("run", podman);
  const std::string text = read_all(fileno(output), 1024).value_or("");
  pclose(output);
  const std::string version = text.substr(text.rfind(' ') + 1);
  return std::pair(number_at_start<int>(version),
                   number_at_start<int>(version.substr(version.find('.') + 1))) <
         std::pair(std::optional(4), std::optional(6));
}

pid_t start_relay(Fd& listener) {
  const std::string path = fmt::format("{}/podman-{}.sock", kOwnFolder, listener.get());
  Fd inner = listen_at(path);
  const pid_t relay = check(fork(), "start a relay");
  if (relay == 0) relay_calls(listener, SocketAddress::of_path(path));
  listener = std::move(inner);
  return relay;
}

}  // namespace corral::sandbox::engine
