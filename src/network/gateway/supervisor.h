#pragma once

#include <functional>
#include <vector>

#include "base/fd.h"
#include "protocol/gateway_messages.h"

namespace corral::network {

// Waits while the channel is full, which slows a flood to the supervisor's pace. Ends the process
// if the supervisor is gone.
void tell_supervisor(protocol::wire::Request request);

// Reports of what was allowed are held for a moment, in order. This sends them now.
void flush_reports();

// Hands over each order that has arrived. Ends the process if the supervisor is gone.
void receive_orders(const std::function<void(protocol::wire::Order&, std::vector<Fd>&)>& obey);

}  // namespace corral::network
