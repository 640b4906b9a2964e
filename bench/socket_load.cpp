// socket_load WORK THREADS MILLISECONDS
//
// Repeats one socket operation and prints how many were done each second. Each thread is its own
// client and server, on loopback or on a socket file in the current folder.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <future>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/fd.h"

namespace corral {
namespace {

using Clock = std::chrono::steady_clock;
using Message = std::array<char, 64>;

Fd make_socket(int family, int type) {
  return Fd(check(socket(family, type, 0), "make a socket"));
}

class Server {
 public:
  Server(int family, int type) : socket_(make_socket(family, type)) {
    if (family == AF_UNIX) {
      path_ = "load-" + std::to_string(gettid()) + ".sock";
      sockaddr_un local{.sun_family = AF_UNIX};
      path_.copy(local.sun_path, sizeof local.sun_path - 1);
      bind_to(local);
    } else {
      bind_to(sockaddr_in{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}});
    }
    check(getsockname(fd(), address(), &size_), "read the address");
    if (type == SOCK_STREAM) check(listen(fd(), 16), "listen");
  }
  ~Server() {
    if (!path_.empty()) unlink(path_.c_str());
  }

  [[nodiscard]] int fd() const { return socket_.get(); }
  [[nodiscard]] socklen_t size() const { return size_; }
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

 private:
  template <typename Address>
  void bind_to(const Address& local) {
    check(bind(fd(), reinterpret_cast<const sockaddr*>(&local), sizeof local), "bind");
  }

  Fd socket_;
  std::string path_;
  sockaddr_storage address_{};
  socklen_t size_ = sizeof address_;
};

template <typename Step>
std::uint64_t repeat_until(Clock::time_point end, Step step) {
  std::uint64_t count = 0;
  for (; Clock::now() < end; ++count) step();
  return count;
}

void receive(int fd) {
  Message message;
  check(recv(fd, message.data(), message.size(), MSG_WAITALL), "receive");
}

std::uint64_t connections(int family, Clock::time_point end) {
  Server server(family, SOCK_STREAM);
  return repeat_until(end, [&] {
    const Fd client = make_socket(family, SOCK_STREAM);
    check(connect(client.get(), server.address(), server.size()), "connect");
    const Fd accepted(check(accept(server.fd(), nullptr, nullptr), "accept"));
    // Closing with a reset leaves no port in TIME_WAIT to slow the later rounds.
    const linger reset{.l_onoff = 1, .l_linger = 0};
    check(setsockopt(accepted.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset), "set linger");
  });
}

std::uint64_t datagrams(int family, Clock::time_point end) {
  Server server(family, SOCK_DGRAM);
  const Fd client = make_socket(family, SOCK_DGRAM);
  const Message message{};
  return repeat_until(end, [&] {
    check(sendto(client.get(), message.data(), message.size(), 0, server.address(), server.size()),
          "send a datagram");
    receive(server.fd());
  });
}

template <typename Send>
std::uint64_t stream(int family, Clock::time_point end, Send send_message) {
  std::array<int, 2> ends{};
  check(socketpair(family, SOCK_STREAM, 0, ends.data()), "make a socket pair");
  const Fd sender(ends[0]);
  const Fd receiver(ends[1]);
  Message message{};
  return repeat_until(end, [&] {
    check(send_message(sender.get(), message), "send");
    receive(receiver.get());
  });
}

std::uint64_t by_send(int family, Clock::time_point end) {
  return stream(family, end, [](int fd, const Message& message) {
    return send(fd, message.data(), message.size(), 0);
  });
}

std::uint64_t by_sendmsg(int family, Clock::time_point end) {
  return stream(family, end, [](int fd, Message& message) {
    iovec part{message.data(), message.size()};
    const msghdr header{.msg_iov = &part, .msg_iovlen = 1};
    return sendmsg(fd, &header, 0);
  });
}

struct Work {
  std::string_view name;
  int family;
  std::uint64_t (*run)(int family, Clock::time_point end);
};

constexpr std::array<Work, 6> kWorks{{
    {"unix-connect", AF_UNIX, connections},
    {"tcp-connect", AF_INET, connections},
    {"unix-send", AF_UNIX, by_send},
    {"unix-sendmsg", AF_UNIX, by_sendmsg},
    {"unix-datagram", AF_UNIX, datagrams},
    {"udp-datagram", AF_INET, datagrams},
}};

const Work& find_work(const std::string& name) {
  for (const Work& work : kWorks) {
    if (work.name == name) return work;
  }
  throw Error("unknown work: " + name);
}

// The main thread is one of `threads`, so that 1 means a process with no other thread.
double rate(const Work& work, int threads, std::chrono::milliseconds duration) {
  const auto start = Clock::now();
  std::vector<std::future<std::uint64_t>> others;
  for (int started = 1; started < threads; ++started) {
    others.push_back(std::async(std::launch::async, work.run, work.family, start + duration));
  }
  std::uint64_t count = work.run(work.family, start + duration);
  for (auto& other : others) count += other.get();
  return static_cast<double>(count) / std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace
}  // namespace corral

int main(int count, char** words) {
  try {
    if (count != 4) throw corral::Error("usage: socket_load WORK THREADS MILLISECONDS");
    const std::chrono::milliseconds duration(std::stoi(words[3]));
    std::printf("%.0f\n", corral::rate(corral::find_work(words[1]), std::stoi(words[2]), duration));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "socket_load: %s\n", error.what());
    return 1;
  }
}
