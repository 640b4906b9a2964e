#pragma once

// A run's control socket. Its path may be longer than a socket address can hold.

#include <sys/types.h>

#include <chrono>
#include <optional>

#include "base/channel.h"
#include "record/store.h"

namespace corral::run {

// Non-blocking, as are the channels that it accepts.
Fd listen_for_control(const record::StoredRun& run);

// Nothing on failure, with errno.
std::optional<Channel> accept_control(int listener);

// Sends one message and waits for the reply. Throws if none comes in time.
Channel::Message ask_run(const record::StoredRun& run, std::string_view message,
                         std::chrono::seconds patience = std::chrono::seconds(10));

inline std::string exchange_with_run(const record::StoredRun& run, std::string_view message) {
  return ask_run(run, message).bytes;
}

// The process that listens on the socket, even if it is suspended. Nothing if none does, or if it
// cannot be seen from here.
std::optional<pid_t> find_supervisor(const record::StoredRun& run);

// Whether a message came from this user, outside any sandbox. No sandbox can see the socket; this
// holds if one does, as when it was launched with another XDG_STATE_HOME and granted this one.
bool is_from_the_user(const Channel& peer, const Channel::Message& message);

}  // namespace corral::run
