#pragma once

namespace corral::network {

// Confines the process and obeys the supervisor until it says to finish. Throws if it cannot.
void run_gateway(bool will_intercept);

}  // namespace corral::network
