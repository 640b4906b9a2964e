#pragma once

// Running the user's own programs outside, so that nothing that a sandbox can write chooses code.

#include <sys/types.h>

#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fd.h"
#include "host/environment.h"
#include "network/secrets/writable_paths.h"
#include "plan/plan.h"

namespace corral::bridge {

struct ProgramResult {
  int status = 0;  // as a shell gives it
  std::string output;
};

class HostPrograms {
 public:
  explicit HostPrograms(const plan::Plan& plan) : writable_(plan.network, plan.locations) {}

  // The host's present one, less what leads to a writable path or held a secret of the run's.
  [[nodiscard]] host::Environment environment() const;

  // Empty if it is not installed.
  [[nodiscard]] std::string find(const std::string& name) const;

  // Throws if the text names a path that the sandbox can write.
  void refuse_writable(std::string_view what, std::string_view text) const;

  // In a session of its own, so it cannot use the terminal. -1 stands for /dev/null.
  pid_t start(std::vector<std::string> words, std::vector<int> descriptors,
              const host::Environment& more = {}) const;

  // Waits for it. Throws past either limit. With a `most_output` of 0 it may leave a daemon behind.
  ProgramResult run(std::vector<std::string> words, std::string_view input, std::size_t most_output,
                    std::chrono::seconds patience) const;

 private:
  network::WritablePaths writable_;
};

}  // namespace corral::bridge
