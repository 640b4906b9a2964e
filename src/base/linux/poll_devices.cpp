#include "base/poll_devices.h"

namespace corral {

int poll_devices(std::span<pollfd> waits, int timeout_ms) {
  return poll(waits.data(), waits.size(), timeout_ms);
}

}  // namespace corral
