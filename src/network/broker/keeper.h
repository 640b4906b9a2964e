#pragma once

namespace corral::network {

// Reads each run's secrets on the supervisor's order, and answers the gateway's questions about
// them, until the supervisor has gone.
void keep_secrets();

}  // namespace corral::network
