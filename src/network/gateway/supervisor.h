#pragma once

#include <functional>
#include <vector>

#include "base/fd.h"
#include "protocol/gateway_messages.h"

namespace corral::network {

// Waits while the channel is full, which slows a flood to the supervisor's pace. Ends the process
// if the supervisor is gone.
void tell_supervisor(const protocol::wire::Request& request);

// The same for a question about a secret.
void use_broker(int channel);
void tell_broker(const protocol::wire::Request& request);

// Reports of what was allowed are held for a moment, in order. This sends them now.
void flush_reports();

// Each hands over what has arrived. The process ends if the sender is gone.
using Obey = std::function<void(protocol::wire::Order&, std::vector<Fd>&)>;
void receive_orders(const Obey& obey);
void receive_brokers_answers(const Obey& obey);

}  // namespace corral::network
