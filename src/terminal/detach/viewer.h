#pragma once

// The user's side of a detached run's console.

#include <string>

#include "base/channel.h"
#include "record/store.h"

namespace corral::terminal {

struct Parting {
  enum class Kind { Started, Left, Replaced, Ended, Lost };

  Kind kind = Kind::Lost;
  int status = 0;  // for corral to exit with
  std::string id;  // with Started
};

// Shows what corral says during the launch, on standard error.
Parting watch_launch(const Channel& console);

// Shows the run's output and sends it the keys, until it ends or the user leaves with Ctrl-\.
Parting view_console(const Channel& console);

// Prints the output that an ended run left. False if it left none.
bool show_saved_output(const record::StoredRun& run);

}  // namespace corral::terminal
