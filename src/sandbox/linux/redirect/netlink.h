#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace corral::sandbox::netlink {

// Each of these gives bytes, and a message is their sum.

template <typename Plain>
std::string bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string attribute(int type, std::string_view payload);
std::string nested(int type, std::string_view attributes);
std::string text(int type, std::string_view value);
std::string big_endian(int type, std::uint32_t value);  // as netfilter wants its numbers

std::string request(int type, int flags, std::string_view body);
std::string netfilter_request(int type, int flags, int family, std::uint16_t resource,
                              std::string_view attributes);

// The payload of the first attribute of this type. Empty if there is none.
std::string_view find_attribute(std::string_view attributes, int type);

// Both throw SystemError. The kernel has acted on the requests by the time that it has taken them.
Fd open_socket(int protocol);
void perform(const Fd& socket, std::string_view requests, std::string_view what);

}  // namespace corral::sandbox::netlink
