#pragma once

// The three ways in which an editor meets a run. docs/editors.md has the rules.

#include "cli/options.h"

namespace corral::cli {

// Whether the words are those that Claude Code's extension gives its process wrapper.
bool is_wrapper_call(const Words& words);
int wrapper_main(const Words& words);

// make_request() for --ide: it opens the bridge, and adds the rule that leads to it.
Request make_ide_request(Arguments arguments, Words command);

}  // namespace corral::cli
