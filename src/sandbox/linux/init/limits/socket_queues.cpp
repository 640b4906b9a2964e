#include "sandbox/linux/init/limits/socket_queues.h"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace corral::sandbox {
namespace {

struct SocketQueues {
  std::uint64_t sent = 0;     // charged to a sender, with the kernel's overhead
  std::uint64_t waiting = 0;  // at a receiver, also if the sender is closed
};

// Zeros for what the bytes lack.
template <typename Value>
Value netlink_value(std::string_view bytes, std::size_t offset = 0) {
  Value value{};
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

std::string_view after_netlink_item(std::string_view bytes, std::size_t length) {
  return bytes.substr(std::min<std::size_t>(NLMSG_ALIGN(length), bytes.size()));
}

void add_socket_queues(std::string_view message, SocketQueues& sum) {
  std::string_view rest = after_netlink_item(message, sizeof(nlmsghdr) + sizeof(unix_diag_msg));
  for (nlattr head{}; (head = netlink_value<nlattr>(rest)).nla_len >= sizeof head;) {
    if (head.nla_type == UNIX_DIAG_MEMINFO) {
      sum.sent += netlink_value<std::uint32_t>(
          rest, sizeof head + SK_MEMINFO_WMEM_ALLOC * sizeof(std::uint32_t));
    } else if (head.nla_type == UNIX_DIAG_RQLEN) {
      sum.waiting += netlink_value<unix_diag_rqlen>(rest, sizeof head).udiag_rqueue;
    }
    rest = after_netlink_item(rest, head.nla_len);
  }
}

}  // namespace

std::uint64_t unix_socket_bytes() {
  const Fd link(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  const struct {
    nlmsghdr head;
    unix_diag_req body;
  } request{{.nlmsg_len = sizeof request,
             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
             .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
            {.sdiag_family = AF_UNIX,
             .udiag_states = UINT32_MAX,
             .udiag_show = UDIAG_SHOW_MEMINFO | UDIAG_SHOW_RQLEN}};
  if (!link || send(link.get(), &request, sizeof request, 0) < 0) return 0;
  SocketQueues sum;
  std::string buffer(8192, '\0');
  // Each read has the kernel queue the next part, so an empty queue is the end.
  for (ssize_t count = 0; (count = recv(link.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    std::string_view rest(buffer.data(), count);
    for (nlmsghdr head{}; (head = netlink_value<nlmsghdr>(rest)).nlmsg_len >= sizeof head;) {
      if (head.nlmsg_type == SOCK_DIAG_BY_FAMILY)
        add_socket_queues(rest.substr(0, head.nlmsg_len), sum);
      rest = after_netlink_item(rest, head.nlmsg_len);
    }
  }
  return std::max(sum.sent, sum.waiting);
}

}  // namespace corral::sandbox
