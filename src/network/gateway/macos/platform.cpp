#include "network/gateway/platform.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/address.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/macos/process.h"
#include "base/macos/sandbox_calls.h"

namespace corral::network {
namespace {

// Sockets that are connected already stay usable. The rest is what libSystem and OpenSSL ask.
constexpr const char* kGatewayProfile = R"((version 1)
(deny default)
(deny process-info*)
(allow process-info* (target self))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os")))";

bool may_connect() {
  const SocketAddress address = Endpoint{IpAddress::v4(INADDR_LOOPBACK), 9}.for_family(AF_INET);
  const Fd datagrams(socket(AF_INET, SOCK_DGRAM, 0));  // connecting one sends nothing
  return datagrams && connect(datagrams.get(), address.get(), address.length) == 0;
}

}  // namespace

// It was started with no other descriptor, and it ends when its channel closes.
void prepare_process() {
  raise_descriptor_limit();
}

void confine_process() {
  refuse_debuggers();
  enter_seatbelt(kGatewayProfile);
  if (Fd(open("/", O_RDONLY | O_CLOEXEC)) || may_connect()) {
    throw Error("the gateway's Seatbelt profile is not in force");
  }
}

Task<std::uint64_t> move_in_kernel(Stream& /*from*/, Stream& /*to*/, std::uint64_t /*limit*/) {
  co_return 0;  // macOS has no splice
}

}  // namespace corral::network
