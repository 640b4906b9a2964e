#pragma once

// What passes between the supervisor, init and the command. Only corral's own code holds these
// channels: the command's ends close when it executes.

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/channel.h"
#include "base/error.h"
#include "sandbox/outcome.h"

namespace corral::sandbox {

struct InitLink {
  Channel setup;
  Channel control;
};

struct InitMessage {
  enum class Kind : char {
    // In this order, on `setup` unless they pass between init and the command.
    IdsMapped,  // to init, when root launches or there is an engine
    Inside,     // from the command: its pidfd, a DNS socket, a TCP socket, any RedirectSockets, a
    // second TCP socket if connect() waits all the same, and as many watchers of resets as its
    // number says
    Locked,  // from the command: the number of its seccomp listener, or -1
    Go,      // to the command
    // Later on `setup`: requests, and their answers.
    Socket,
    Terminal,  // both sides of a pty, or an errno
    Use,
    Grant,  // a GrantDescription, its mount, and any channel for late covers; then a note, if any
    // On `control`.
    RootReady,  // from init, with the pty's master if there is one; the command is told too
    Signal,     // to init
    Stopped,    // from init
    Ended,      // from init: the outcome
    // Locked may come here too, from init, with the listener of a later spawner.
    // On either.
    Failed,
  };

  Kind kind = Kind::Failed;
  std::string body;
  std::vector<Fd> fds;

  [[nodiscard]] int number() const;
  [[nodiscard]] Outcome outcome() const;
  [[nodiscard]] CurrentUse use() const;
};

void send_message(const Channel& channel, InitMessage::Kind kind, int number = 0,
                  std::span<const int> fds = {});
void send_message(const Channel& channel, InitMessage::Kind kind, const Fd& if_any);
void send_outcome(const Channel& channel, const Outcome& outcome);
void send_use(const Channel& channel, const CurrentUse& use);
void send_failure(const Channel& channel, const std::exception& failure);

// Throws the failure that was sent, and PeerGone if the other end is closed.
InitMessage receive_message(const Channel& channel);
InitMessage expect_message(const Channel& channel, InitMessage::Kind kind);

void expect_silence(const Channel& channel);  // until the other end closes

class PeerGone : public Error {
 public:
  PeerGone() : Error("the sandbox's init process was killed") {}
};

}  // namespace corral::sandbox
