#include "base/channel.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/error.h"

namespace corral {
namespace {

struct alignas(cmsghdr) RightsBuffer {
  std::array<char, CMSG_SPACE(Channel::kMaxFds * sizeof(int))> bytes{};
};

Channel::Status failure() {
  if (errno == EAGAIN) return Channel::Status::WouldBlock;
  return errno == EPIPE || errno == ECONNRESET ? Channel::Status::Closed : Channel::Status::Failed;
}

Channel::Status failure(int code) {
  errno = code;
  return failure();
}

}  // namespace

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Channel(Fd(ends[0])), Channel(Fd(ends[1]))};
}

Channel::Status Channel::send(std::string_view bytes, std::span<const int> fds) const {
  if (bytes.empty() || bytes.size() > kMaxBytes || fds.size() > kMaxFds) return failure(EMSGSIZE);
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  RightsBuffer rights;
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  if (!fds.empty()) {
    header.msg_control = rights.bytes.data();
    header.msg_controllen = CMSG_SPACE(fds.size_bytes());
    cmsghdr* control = CMSG_FIRSTHDR(&header);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(fds.size_bytes());
    std::memcpy(CMSG_DATA(control), fds.data(), fds.size_bytes());
  }
  while (sendmsg(fd(), &header, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) return failure();
  }
  return Status::Done;
}

Channel::Status Channel::receive(Message& message) const {
  std::array<char, kMaxBytes> buffer;  // left unset: clearing it would touch eight pages a call
  iovec data{buffer.data(), buffer.size()};
  RightsBuffer rights;
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  header.msg_control = rights.bytes.data();
  header.msg_controllen = rights.bytes.size();
  ssize_t count = 0;
  // ECONNRESET says once that the peer left mail unread; what it sent can still be read.
  while ((count = recvmsg(fd(), &header, MSG_CMSG_CLOEXEC)) < 0) {
    if (errno != EINTR && errno != ECONNRESET) return failure();
  }
  message.bytes.assign(buffer.data(), count);
  message.fds.clear();
  const cmsghdr* control = CMSG_FIRSTHDR(&header);
  if (control != nullptr && control->cmsg_type == SCM_RIGHTS) {
    std::vector<int> numbers((control->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(control), numbers.size() * sizeof(int));
    for (const int number : numbers) message.fds.emplace_back(number);
  }
  if ((header.msg_flags & MSG_TRUNC) != 0) return failure(EMSGSIZE);
  // The kernel cuts off the descriptors that this process has no room for.
  if ((header.msg_flags & MSG_CTRUNC) != 0) return failure(EMFILE);
  return count == 0 ? Status::Closed : Status::Done;
}

}  // namespace corral
