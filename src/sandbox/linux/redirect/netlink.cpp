#include "sandbox/linux/redirect/netlink.h"

#include <arpa/inet.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace corral::sandbox::netlink {

std::string attribute(int type, std::string_view payload) {
  const nlattr header{static_cast<std::uint16_t>(sizeof header + payload.size()),
                      static_cast<std::uint16_t>(type)};
  std::string bytes = bytes_of(header).append(payload);
  bytes.resize(NLMSG_ALIGN(bytes.size()));
  return bytes;
}

std::string nested(int type, std::string_view attributes) {
  return attribute(type | NLA_F_NESTED, attributes);
}

std::string text(int type, std::string_view value) {
  return attribute(type, std::string(value) + '\0');
}

std::string big_endian(int type, std::uint32_t value) {
  return attribute(type, bytes_of(htonl(value)));
}

std::string request(int type, int flags, std::string_view body) {
  const nlmsghdr header{.nlmsg_len = static_cast<std::uint32_t>(sizeof header + body.size()),
                        .nlmsg_type = static_cast<std::uint16_t>(type),
                        .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags)};
  return bytes_of(header).append(body);
}

std::string netfilter_request(int type, int flags, int family, std::uint16_t resource,
                              std::string_view attributes) {
  const nfgenmsg header{static_cast<std::uint8_t>(family), NFNETLINK_V0, htons(resource)};
  return request(type, flags, bytes_of(header).append(attributes));
}

std::string_view find_attribute(std::string_view attributes, int type) {
  for (nlattr header{}; attributes.size() >= sizeof header;) {
    std::memcpy(&header, attributes.data(), sizeof header);
    if (header.nla_len < sizeof header) break;
    if ((header.nla_type & NLA_TYPE_MASK) == type) {
      return attributes.substr(sizeof header, header.nla_len - sizeof header);
    }
    attributes.remove_prefix(std::min<std::size_t>(NLMSG_ALIGN(header.nla_len), attributes.size()));
  }
  return {};
}

Fd open_socket(int protocol) {
  return Fd(check(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol),
                  "make a netlink socket"));
}

void perform(const Fd& socket, std::string_view requests, std::string_view what) {
  check(send(socket.get(), requests.data(), requests.size(), 0), what);
  // Only a request that has failed gets an answer, and the first one says why.
  struct {
    nlmsghdr header;
    int error;
  } answer{};
  int first_error = 0;
  while (recv(socket.get(), &answer, sizeof answer, 0) >= 0) {
    if (first_error == 0 && answer.header.nlmsg_type == NLMSG_ERROR) first_error = -answer.error;
  }
  if (errno != EAGAIN) throw_errno(what);
  if (first_error != 0) throw SystemError(what, first_error);
}

}  // namespace corral::sandbox::netlink
