#include "bridge/stub.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <span>

#include "base/address.h"
#include "base/bytes.h"
#include "base/children.h"
#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/shortage.h"
#include "base/threads.h"

namespace corral::bridge {
namespace {

using Arguments = std::span<const std::string>;

Fd socket_at_path(const std::string& path, decltype(&connect) call) {
  Fd end(check(socket(AF_UNIX, SOCK_STREAM, 0), "make a socket"));
  check(fcntl(end.get(), F_SETFD, FD_CLOEXEC), "set a socket's flags");
  const Fd before(check(open(".", kPathOnly | O_CLOEXEC), "open the current folder"));
  check(chdir(std::string(parent_of(path)).c_str()), "reach", path);
  const SocketAddress address = SocketAddress::of_path(name_of(path));
  const int error = call(end.get(), address.get(), address.length) < 0 ? errno : 0;
  check(fchdir(before.get()), "return to the current folder");
  if (error != 0) throw SystemError("reach " + path, error);
  return end;
}

void copy_input(int input, int link) {
  std::array<char, 65536> buffer;
  while (true) {
    pollfd wait{input, POLLIN, 0};
    poll(&wait, 1, -1);
    const ssize_t count = read(input, buffer.data(), buffer.size());
    if (count < 0 && may_try_again()) continue;
    if (count <= 0) break;
    if (write_all(link, {buffer.data(), static_cast<std::size_t>(count)})) continue;
    if (is_shortage(errno)) report(SystemError("write to the bridge", errno));
    break;
  }
  shutdown(link, SHUT_WR);
}

std::string receive_exactly(int link, std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t at = 0; at < size;) {
    const ssize_t count = read(link, &bytes[at], size - at);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_if_shortage("read from the bridge");
    if (count <= 0) throw Error("the bridge closed before it had answered");
    at += count;
  }
  return bytes;
}

bool has_argument(Arguments arguments, std::string_view word) {
  return std::ranges::count(arguments, word) > 0;
}

// git runs `ssh-keygen -Y sign -n git -f KEY FILE` or `gpg --status-fd=2 -bsau KEY`. Anything else,
// such as checking a signature, is left to the real program.
int stand_in_for_signer(const std::string& socket, Arguments words) {
  const bool is_ssh = words.size() > 2 && words[1] == "-Y" && words[2] == "sign";
  if (!is_ssh && !has_argument(words, "-bsau")) {
    const std::vector<std::string> command(words.begin(), words.end());
    execvp(command.front().c_str(), null_terminated(command).data());
    throw_errno("run", command.front());
  }
  if (!has_argument(words, kOutsideKey)) {
    throw Error("--sign uses the key that your git has outside, and no other");
  }
  constexpr std::size_t kLimit = protocol::kMaxBridgeRequestBytes;
  const auto payload = is_ssh ? read_file(words.back(), kLimit) : read_all(STDIN_FILENO, kLimit);
  if (!payload) throw_errno("read what is to be signed");
  const protocol::BridgeRequest request{std::string(protocol::kSignService), *payload};
  if (!is_ssh) return call_bridge(socket, request, -1, STDOUT_FILENO);
  const std::string path = words.back() + ".sig";
  const Fd signature(check(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600), "create", path));
  return call_bridge(socket, request, -1, signature.get());
}

// git runs `ssh [-o SendEnv=GIT_PROTOCOL] [-4|-6] [-p PORT] DESTINATION COMMAND`.
int stand_in_for_ssh(const std::string& socket, Arguments arguments) {
  if (arguments.size() < 2) throw Error("this stands for ssh only when git runs it");
  const Arguments options = arguments.first(arguments.size() - 2);
  const auto flag = std::ranges::find(options, "-p");
  const std::string port = options.end() - flag >= 2 ? *(flag + 1) : "";
  const char* version = std::getenv("GIT_PROTOCOL");
  return call_bridge(socket,
                     {protocol::git_service(arguments.back(), arguments[options.size()], port),
                      version == nullptr ? "" : version},
                     STDIN_FILENO, STDOUT_FILENO);
}

}  // namespace

Fd listen_at_path(const std::string& path) {
  Fd listener = socket_at_path(path, bind);
  check(listen(listener.get(), SOMAXCONN), "listen at", path);
  return listener;
}

Fd connect_to_path(const std::string& path) {
  return socket_at_path(path, connect);
}

int call_bridge(const std::string& socket, const protocol::BridgeRequest& request, int input,
                int output) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const int link = connect_to_path(socket).release();  // the thread has it until the process ends
  if (!write_all(link, encode(request))) throw_if_shortage("write to the bridge");
  if (input >= 0) new_thread([input, link] { copy_input(input, link); }).detach();
  while (true) {
    const std::string head = receive_exactly(link, 1 + protocol::kBridgeLengthBytes);
    ByteReader reader(head);
    const auto kind = static_cast<protocol::BridgeFrame>(reader.number<std::uint8_t>());
    const std::string bytes = receive_exactly(link, reader.number<std::uint32_t>());
    if (kind == protocol::BridgeFrame::Status) return ByteReader(bytes).number<std::uint8_t>();
    const bool is_output = kind == protocol::BridgeFrame::Output;
    if (write_all(is_output ? output : STDERR_FILENO, bytes) || !is_output) continue;
    if (errno != EPIPE) throw_errno("pass on the bridge's answer");
    return 1;
  }
}

int run_stub(const std::vector<std::string>& words) {
  if (words.size() < 3) throw Error("this program needs an argument");
  const std::string& socket = words[0];
  const std::string& role = words[1];
  const Arguments arguments = Arguments(words).subspan(2);
  if (role == "sign") return stand_in_for_signer(socket, arguments);
  if (role == "ssh") return stand_in_for_ssh(socket, arguments);
  if (role == "mcp") {
    return call_bridge(socket, {std::string(protocol::kMcpService) + arguments.front()},
                       STDIN_FILENO, STDOUT_FILENO);
  }
  return call_bridge(socket, {std::string(protocol::kLinkService), arguments.back()}, -1,
                     STDOUT_FILENO);
}

}  // namespace corral::bridge
