#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "base/address.h"
#include "sandbox/linux/launcher/dispatch/call.h"

namespace corral::sandbox {

// The supervisor's copy of a socket of the command's. Whatever becomes of the command's descriptor,
// this stays the socket that was checked.
class BorrowedSocket {
 public:
  // From the first argument. When root launches, `acting_id` is the command's id on the host, which
  // the peer of a Unix socket must see instead of root's.
  BorrowedSocket(const Call& call, std::optional<uid_t> acting_id);

  [[nodiscard]] int fd() const { return socket_.get(); }
  [[nodiscard]] int family() const { return family_; }
  [[nodiscard]] int type() const;
  [[nodiscard]] bool is_unconnected_tcp() const;

  // Whether its owner expects a call to go on waiting: it is blocking, and within its time-out.
  [[nodiscard]] bool is_patient() const;

  // These never wait, and fail with a negated errno.
  [[nodiscard]] int connect(const SocketAddress& address) const;
  [[nodiscard]] std::int64_t send(const msghdr& message, int flags) const;

  Fd release() { return std::move(socket_); }

 private:
  Fd socket_;
  int family_ = AF_UNSPEC;
  std::optional<uid_t> acting_id_;
  std::chrono::steady_clock::time_point borrowed_ = std::chrono::steady_clock::now();
};

SocketAddress read_address(const Call& call, std::uint64_t pointer, int length);

}  // namespace corral::sandbox
