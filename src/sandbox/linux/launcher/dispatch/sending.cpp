#include "sandbox/linux/launcher/dispatch/sending.h"

#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <csignal>
#include <cstring>
#include <memory>

namespace corral::sandbox {
namespace {

constexpr std::size_t kMaxDatagramBytes = 1 << 20;
constexpr std::size_t kStreamPieceBytes = 256 << 10;
constexpr std::size_t kMaxControlBytes = 4096;
constexpr std::size_t kMaxPassedDescriptors = 253;  // the kernel's SCM_MAX_FD

// Control messages that need no capability. Others could borrow the supervisor's.
constexpr auto kPlainControls = std::to_array<std::pair<int, int>>({{SOL_SOCKET, SCM_RIGHTS},
                                                                    {IPPROTO_IP, IP_PKTINFO},
                                                                    {IPPROTO_IP, IP_TOS},
                                                                    {IPPROTO_IP, IP_TTL},
                                                                    {IPPROTO_IPV6, IPV6_PKTINFO},
                                                                    {IPPROTO_IPV6, IPV6_TCLASS},
                                                                    {IPPROTO_IPV6, IPV6_HOPLIMIT},
                                                                    {IPPROTO_UDP, UDP_SEGMENT}});

void exchange_descriptors(std::string& record, const std::function<int(int)>& borrow) {
  for (std::size_t at = CMSG_LEN(0); at + sizeof(int) <= record.size(); at += sizeof(int)) {
    int number = 0;
    std::memcpy(&number, &record[at], sizeof number);
    number = borrow(number);
    std::memcpy(&record[at], &number, sizeof number);
  }
}

class Sending : public std::enable_shared_from_this<Sending> {
 public:
  Sending(const Call& call, BorrowedSocket socket, SocketFiles& files)
      : call_(call), socket_(std::move(socket)), is_stream_(socket_.type() == SOCK_STREAM) {
    msghdr header{};
    if (call.number() == SYS_sendto) {
      pieces_ = {{std::bit_cast<void*>(call.argument(1)), call.argument(2)}};
      header.msg_name = std::bit_cast<void*>(call.argument(4));
      header.msg_namelen = call.int_argument(5);
    } else {
      call.read(call.argument(1), &header, sizeof header);
      if (header.msg_iovlen > IOV_MAX) throw CallFailed{EMSGSIZE};
      pieces_.resize(header.msg_iovlen);
      call.read(std::bit_cast<std::uint64_t>(header.msg_iov), pieces_.data(),
                pieces_.size() * sizeof(iovec));
    }
    flags_ = call.int_argument(call.number() == SYS_sendmsg ? 2 : 3);
    if ((flags_ & MSG_ZEROCOPY) != 0) throw CallFailed{ENOBUFS};
    for (const iovec& piece : pieces_) total_ += std::min<std::size_t>(piece.iov_len, INT_MAX);
    if (!is_stream_ && total_ > kMaxDatagramBytes) throw CallFailed{EMSGSIZE};
    copy_address(header, files);
    copy_controls(header);
  }

  Reply attempt() {
    const std::int64_t count = send_next_piece();
    const std::int64_t error = count < 0 ? -count : 0;
    if (count >= 0) advance(count);
    const bool is_unfinished = error == EAGAIN || (count >= 0 && sent_ < total_ && is_stream_);
    if (is_unfinished && (flags_ & MSG_DONTWAIT) == 0 && socket_.is_patient()) {
      // Poll knows nothing of a receiver that is named anew for each message.
      return Reply::later(
          destination_.address.length == 0 ? socket_.fd() : -1,
          [self = shared_from_this()] { return self->attempt(); }, sent_ > 0 ? result() : 0);
    }
    if (count < 0 && sent_ == 0) {
      if (error == EPIPE && (flags_ & MSG_NOSIGNAL) == 0 && call_.is_waiting()) {
        syscall(SYS_tkill, call_.thread(), SIGPIPE);
      }
      return Reply::done(-error);
    }
    return Reply::done(result());
  }

 private:
  // For what has been sent by now.
  std::int64_t result() {
    if (call_.number() != SYS_sendmmsg) return static_cast<std::int64_t>(sent_);
    const auto length = static_cast<unsigned>(sent_);
    call_.write(call_.argument(1) + offsetof(mmsghdr, msg_len), &length, sizeof length);
    return 1;
  }

  void copy_address(const msghdr& header, SocketFiles& files) {
    destination_.address.length = 0;
    if (header.msg_name == nullptr || header.msg_namelen == 0) return;
    const SocketAddress address = read_address(call_, std::bit_cast<std::uint64_t>(header.msg_name),
                                               static_cast<int>(header.msg_namelen));
    if (socket_.family() == AF_NETLINK) return require_kernel_address(address);
    destination_ =
        socket_.family() == AF_UNIX ? files.check_address(call_, address) : CheckedAddress{address};
  }

  void copy_controls(const msghdr& header) {
    if (header.msg_controllen > kMaxControlBytes) throw CallFailed{ENOBUFS};
    std::string given(header.msg_controllen, '\0');
    call_.read(std::bit_cast<std::uint64_t>(header.msg_control), given.data(), given.size());
    controls_ = rebuild_controls(given, [this](int number) {
      if (passed_.size() == kMaxPassedDescriptors) throw CallFailed{EINVAL};
      return passed_.emplace_back(call_.descriptor(number)).get();
    });
  }

  std::int64_t send_next_piece() {
    std::string bytes(is_stream_ ? std::min(total_ - sent_, kStreamPieceBytes) : total_, '\0');
    call_.read(pieces_, bytes.data(), bytes.size());
    call_.confirm();
    iovec data{bytes.data(), bytes.size()};
    const msghdr header{destination_.address.length > 0 ? destination_.address.get() : nullptr,
                        destination_.address.length,
                        &data,
                        1,
                        controls_.data(),
                        controls_.size()};
    return socket_.send(header, flags_);
  }

  void advance(std::size_t count) {
    sent_ += count;
    controls_.clear();
    passed_.clear();
    for (iovec& piece : pieces_) {
      const std::size_t used = std::min(count, piece.iov_len);
      piece = {static_cast<char*>(piece.iov_base) + used, piece.iov_len - used};
      count -= used;
    }
  }

  Call call_;
  BorrowedSocket socket_;
  bool is_stream_;
  int flags_ = 0;
  std::vector<iovec> pieces_;  // in the caller's memory
  std::size_t total_ = 0;
  std::size_t sent_ = 0;
  CheckedAddress destination_;
  std::string controls_;
  std::vector<Fd> passed_;
};

}  // namespace

std::string rebuild_controls(std::string_view given, const std::function<int(int)>& borrow) {
  std::string controls;
  for (std::size_t offset = 0; offset + sizeof(cmsghdr) <= given.size();) {
    cmsghdr control{};
    std::memcpy(&control, &given[offset], sizeof control);
    if (control.cmsg_len < sizeof control || control.cmsg_len > given.size() - offset) {
      throw CallFailed{EINVAL};
    }
    std::string record(given.substr(offset, control.cmsg_len));
    offset += CMSG_ALIGN(control.cmsg_len);
    const std::pair kind(control.cmsg_level, control.cmsg_type);
    // The kernel adds the sender's own where the receiver asks for them.
    if (kind == std::pair<int, int>(SOL_SOCKET, SCM_CREDENTIALS)) continue;
    if (std::ranges::find(kPlainControls, kind) == kPlainControls.end()) throw CallFailed{EINVAL};
    if (kind == kPlainControls.front()) exchange_descriptors(record, borrow);
    record.resize(CMSG_ALIGN(record.size()));
    controls += record;
  }
  return controls;
}

void require_kernel_address(const SocketAddress& address) {
  sockaddr_nl netlink{};
  std::memcpy(&netlink, &address.storage, sizeof netlink);
  if (netlink.nl_pid != 0 || netlink.nl_groups != 0) throw CallFailed{EPERM};
}

Reply send_for(const Call& call, BorrowedSocket socket, SocketFiles& files) {
  if (call.number() == SYS_sendmmsg && call.int_argument(2) == 0) return Reply::done(0);
  return std::make_shared<Sending>(call, std::move(socket), files)->attempt();
}

}  // namespace corral::sandbox
