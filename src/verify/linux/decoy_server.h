#pragma once

#include <sys/socket.h>
#include <sys/time.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/fd.h"
#include "verify/child.h"

namespace corral::verify {

// A process on the host for probes to aim at. It answers on Unix sockets and on loopback.
class DecoyServer {
 public:
  // A path, or "@name" for an abstract socket.
  void add_unix(const std::string& name, int type);

  // The port, or "0" if this host lacks the address.
  std::string add_loopback(const std::string& address, int type);

  // `late_path` is bound only once a file of that name with kWantedSuffix appears.
  void start(const std::string& late_path);

  [[nodiscard]] std::string pid() const { return std::to_string(process_.value().pid()); }

 private:
  [[noreturn]] void serve(std::string late_path);

  std::vector<Fd> sockets_;
  std::optional<Child> process_;
};

inline constexpr const char* kWantedSuffix = ".wanted";

// Of a path, or of "@name".
SocketAddress unix_address(const std::string& name);

inline constexpr timeval kReplyPatience{10, 0};

// Sends a request, and returns the first line of the reply. Nothing on failure, with errno.
std::optional<std::string> ask_decoy(int type, const SocketAddress& address,
                                     std::string_view request);

}  // namespace corral::verify
