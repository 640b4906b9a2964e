#pragma once

// `corral run --json`: how a run ended, for a program to read. docs/sdk.md has the format.

#include "base/json.h"
#include "cli/options.h"

namespace corral::cli {

struct OutcomeSink {
  Fd fd;
  std::string path;  // if it is a file that the sandbox might otherwise write
  std::string lead;  // ends a line that the command left open on the same stream

  void write(const Json& outcome) const;
};

// Where the flags say that the outcome goes, if anywhere. It removes those that name a place.
OutcomeSink take_outcome_sink(Arguments& arguments);

// Runs the command, or a shell if it is empty, and reports where the flags ask for it. A refusal
// is reported too. Returns corral's exit status.
int run_and_report(Arguments arguments, Words command);

}  // namespace corral::cli
