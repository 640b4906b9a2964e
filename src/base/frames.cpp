#include "base/frames.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/bytes.h"
#include "base/error.h"

namespace corral {
namespace {

using FrameClock = std::chrono::steady_clock;
constexpr std::chrono::seconds kFramePatience(5);

// The kernel puts no more rights than this in one message. With less room macOS would leave the
// rest open in this process, with no way to learn their numbers.
constexpr std::size_t kMostRightsInMessage = 512;

// In a frame's head: its last descriptor is no part of the message, and is to be closed.
constexpr std::uint32_t kHasReceipt = 1U << 31;

struct alignas(cmsghdr) FrameRights {
  std::array<char, 64 + kMostRightsInMessage * sizeof(int)> bytes{};
};

// Repeats a send() or recv() on what is left of the text.
template <typename Move>
bool move_rest(int socket, short event, std::string& text, std::size_t done, Move move) {
  const FrameClock::time_point deadline = FrameClock::now() + kFramePatience;
  while (done < text.size()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - FrameClock::now());
    pollfd ready{socket, event, 0};
    if (left.count() <= 0 || poll(&ready, 1, static_cast<int>(left.count())) == 0) return false;
    const ssize_t count = move(socket, text.data() + done, text.size() - done, MSG_NOSIGNAL);
    if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) return false;
    if (count > 0) done += count;
  }
  return true;
}

void take_rights(msghdr& header, std::vector<Fd>& fds) {
  const cmsghdr* control = CMSG_FIRSTHDR(&header);
  if (control == nullptr || control->cmsg_type != SCM_RIGHTS) return;
  std::vector<int> numbers((control->cmsg_len - CMSG_LEN(0)) / sizeof(int));
  std::memcpy(numbers.data(), CMSG_DATA(control), numbers.size() * sizeof(int));
  for (const int number : numbers) fcntl(fds.emplace_back(number).get(), F_SETFD, FD_CLOEXEC);
}

// macOS takes a socket that only a message refers to for garbage, and shuts it down. So the sender
// keeps each one open until every copy of the descriptor that this returns has been closed: its
// own, and the one that goes with the message. Empty if there is no socket.
Fd keep_sockets_open(std::span<const int> fds) {
  std::vector<Fd> sockets;
  for (const int fd : fds) {
    struct stat status {};
    if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode)) sockets.push_back(duplicate(fd));
  }
  if (sockets.empty()) return {};
  Pipe receipt = make_pipe();
  std::thread([kept = std::move(sockets), reader = std::move(receipt.reader)] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    char byte = 0;
    while (read(reader.get(), &byte, 1) < 0 && errno == EINTR) continue;
  }).detach();
  return std::move(receipt.writer);
}

Channel::Status bad_frame() {
  errno = EMSGSIZE;
  return Channel::Status::Failed;
}

}  // namespace

Channel::Status send_frame(int socket, std::string_view bytes, std::span<const int> fds) {
  if (bytes.empty() || bytes.size() > Channel::kMaxBytes || fds.size() > Channel::kMaxFds) {
    return bad_frame();
  }
  Fd receipt;
  try {
    receipt = keep_sockets_open(fds);
  } catch (const std::exception&) {
    errno = EMFILE;  // or there is no room for a thread
    return Channel::Status::Failed;
  }
  std::vector<int> numbers(fds.begin(), fds.end());
  if (receipt) numbers.push_back(receipt.get());
  fds = numbers;
  const std::size_t head = bytes.size() | (receipt ? kHasReceipt : 0);
  std::string frame = ByteWriter().number(head, kFrameHeadBytes).raw(bytes).bytes();
  iovec data{frame.data(), frame.size()};
  FrameRights rights;
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  if (!fds.empty()) {
    const auto length = static_cast<socklen_t>(CMSG_LEN(fds.size_bytes()));
    auto* control = new (rights.bytes.data()) cmsghdr{length, SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(control), fds.data(), fds.size_bytes());
    header.msg_control = control;
    header.msg_controllen = length;
  }
  ssize_t count = 0;
  while ((count = sendmsg(socket, &header, MSG_NOSIGNAL)) < 0) {
    // With rights to send and no room, macOS says EMSGSIZE.
    if (errno == EAGAIN || errno == EMSGSIZE) return Channel::Status::WouldBlock;
    if (errno == EPIPE || errno == ECONNRESET) return Channel::Status::Closed;
    if (errno != EINTR) return Channel::Status::Failed;
  }
  return move_rest(socket, POLLOUT, frame, count, send) ? Channel::Status::Done : bad_frame();
}

Channel::Status receive_frame(int socket, Channel::Message& message) {
  std::string head(kFrameHeadBytes, '\0');
  iovec data{head.data(), head.size()};
  FrameRights rights;
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = rights.bytes.data()};
  header.msg_controllen = sizeof rights.bytes;
  ssize_t count = 0;
  while ((count = recvmsg(socket, &header, 0)) < 0) {
    if (errno == EAGAIN) return Channel::Status::WouldBlock;
    if (errno == EPIPE || errno == ECONNRESET) return Channel::Status::Closed;
    if (errno != EINTR) return Channel::Status::Failed;
  }
  message.fds.clear();
  take_rights(header, message.fds);
  const auto read = [](int from, char* into, std::size_t most, int /*flags*/) {
    return recv(from, into, most, 0);
  };
  if (count == 0) return Channel::Status::Closed;
  if (!move_rest(socket, POLLIN, head, count, read)) return bad_frame();
  const auto number = ByteReader(head).number<std::uint32_t>();
  if ((number & kHasReceipt) != 0 && !message.fds.empty()) message.fds.pop_back();
  const std::uint32_t size = number & ~kHasReceipt;
  if (size == 0 || size > Channel::kMaxBytes || message.fds.size() > Channel::kMaxFds) {
    return bad_frame();
  }
  message.bytes.resize(size);
  return move_rest(socket, POLLIN, message.bytes, 0, read) ? Channel::Status::Done : bad_frame();
}

}  // namespace corral
