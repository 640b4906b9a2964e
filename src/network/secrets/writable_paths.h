#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/locations.h"
#include "plan/network.h"

namespace corral::network {

// What a sandbox can change on the host, and so may not decide what a secret is or what runs.
class WritablePaths {
 public:
  WritablePaths(const plan::NetworkSpec& spec, const host::Locations& locations);

  // The writable path that a word of a command or a variable's value refers to. Empty if none.
  [[nodiscard]] std::string mentioned_in(std::string_view text) const;

  // A link on the way to `path` that this sandbox or an earlier one could write. Empty if none.
  [[nodiscard]] std::string doubtful_link(const std::string& path) const;

 private:
  std::string home_;
  std::vector<std::string> now_;
  std::vector<std::string> ever_;
};

}  // namespace corral::network
