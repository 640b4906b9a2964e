#pragma once

#include <csignal>
#include <functional>

#include "base/event_loop.h"

namespace corral::terminal {

// Holds back the signals that corral answers, and gives them to the loop in turn. Threads that
// start afterwards inherit the mask.
class Signals {
 public:
  Signals(EventLoop& loop, std::function<void(int)> handler);

 private:
  Fd source_;
  EventLoop::Wait readable_;
};

// As Ctrl-Z would. Returns when corral is continued, or at once if no shell could continue it.
void suspend_self();

// Each platform's part: a descriptor that is readable when one has come, and its number or 0.
Fd open_signal_source(const sigset_t& blocked);
int take_signal(const Fd& source);

}  // namespace corral::terminal
