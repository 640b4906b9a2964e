#pragma once

// Claude Code's and Codex's conversations cross between the host and the private home. Each side
// keeps a file of its own, to which the other's new entries are added. A failure is only reported.

#include "plan/plan.h"

namespace corral::run {

// Before the launch: those of the host's that the command asks to resume.
void bring_conversations(const plan::Plan& plan);

// After the last process: all that is new in the private home.
void return_conversations(const plan::Plan& plan);

}  // namespace corral::run
