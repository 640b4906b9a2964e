#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "verify/child.h"

namespace corral {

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

struct UnixAddress {
  explicit UnixAddress(const std::string& name);
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{AF_UNIX};
  socklen_t length = 0;
};

}  // namespace corral
