#pragma once

// A run's control socket. Its path may be longer than a socket address can hold.

#include <optional>

#include "base/channel.h"
#include "record/store.h"

namespace corral {

// Non-blocking, as are the channels that it accepts.
Fd listen_for_control(const StoredRun& run);

// Nothing on failure, with errno.
std::optional<Channel> accept_control(int listener);

// Sends one message and waits for the reply. Throws if none comes in time.
std::string exchange_with_run(const StoredRun& run, std::string_view message);

// Whether a message came from this user, outside any sandbox. No sandbox can see the socket; this
// holds if one does, as when it was launched with another XDG_STATE_HOME and granted this one.
bool is_from_the_user(const Channel& peer, const Channel::Message& message);

}  // namespace corral
