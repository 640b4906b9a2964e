#pragma once

// What can be seen of a sandbox's processes from outside, for hints. The sandbox can falsify all of
// it, so nothing is ever granted by it.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/fd.h"

namespace corral::sandbox {

using PortSet = std::set<std::uint16_t>;

class Activity {
 public:
  virtual ~Activity() = default;

  // The TCP ports that servers inside have chosen for themselves.
  [[nodiscard]] virtual PortSet listening_ports() const = 0;

  // The loopback ports at which a client found no server since the last call, and at which the
  // host has one.
  virtual PortSet take_missed_host_ports() = 0;

  // A folder as the sandbox has it, also once the command has ended. Empty if it cannot be opened.
  [[nodiscard]] virtual Fd open_folder(const std::string& path) const = 0;

  // The command lines of the processes that may be waiting for a name's lookup.
  [[nodiscard]] virtual std::vector<std::vector<std::string>> resolving_commands() const = 0;
};

}  // namespace corral::sandbox
