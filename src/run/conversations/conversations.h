#pragma once

// Claude Code's and Codex's conversations cross between the host and the private home. Each side
// keeps a file of its own, to which the other's new entries are added. A failure is only reported.

#include "plan/plan.h"

namespace corral::run {

// Before the launch. If the command asks to resume a conversation that lies in a review, a reviewed
// run with no name goes on with that review, and this gives its id. Any other run is told of it.
std::string choose_review_by_conversation(const plan::Plan& plan);

// Before the launch: those of the host's that the command asks to resume.
void bring_conversations(const plan::Plan& plan);

// After the last process: all that is new in the private home.
void return_conversations(const plan::Plan& plan);

}  // namespace corral::run
