#pragma once

// `corral run --json`: how a run ended, for a program to read. docs/automation.md has the format.

#include "cli/options.h"

namespace corral::cli {

// Runs the command, or a shell if it is empty, and reports where the flags ask for it. A refusal
// is reported too. Returns corral's exit status.
int run_and_report(Arguments arguments, Words command);

}  // namespace corral::cli
