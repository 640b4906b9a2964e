#pragma once

#include "sandbox/linux/launcher/dispatch/dispatcher.h"
#include "sandbox/linux/launcher/dispatch/diversion.h"
#include "sandbox/linux/launcher/dispatch/socket_files.h"

namespace corral::sandbox {

// The dispatcher's handlers for sockets. They lead allowed connections out and, where Landlock has
// no socket right, keep the command from the host's Unix sockets.
class SocketCalls {
 public:
  SocketCalls(const plan::LaunchSpec& spec, EventLoop& loop, Egress& egress, Fd inside_socket);

  Dispatcher::Handlers handlers();

 private:
  Reply on_connect(const Call& call);
  Reply on_bind(const Call& call);
  Reply on_send(const Call& call);
  Reply divert(BorrowedSocket socket, const Endpoint& destination);
  [[nodiscard]] bool has_steady_descriptors(const Call& call) const;

  Egress& egress_;
  bool checks_addresses_;
  bool has_engine_;
  std::optional<uid_t> acting_id_;  // when root launches
  bool descriptors_are_shared_ = false;
  Diversion diversion_;
  SocketFiles files_;
};

}  // namespace corral::sandbox
