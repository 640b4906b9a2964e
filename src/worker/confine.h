#pragma once

namespace corral::worker {

// From here on the process can only compute and use the descriptors that it has. Throws on failure.
void confine_worker();

}  // namespace corral::worker
