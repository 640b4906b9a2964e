#pragma once

#include <chrono>
#include <optional>

#include "record/store.h"
#include "sandbox/exec/request.h"

namespace corral::run {

struct SessionEnd {
  std::optional<sandbox::ExecAnswer> answer;  // nothing if the run ended first
  bool timed_out = false;

  [[nodiscard]] int exit_status() const;
};

// Runs the request's command, or with none a shell, in a live run, on corral's own standard
// streams.
SessionEnd exec_in_run(const record::StoredRun& run, sandbox::ExecRequest request,
                       std::optional<std::chrono::milliseconds> timeout);

}  // namespace corral::run
