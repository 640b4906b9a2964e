#pragma once

// The seam between platforms: each back end implements this file.

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/event_loop.h"
#include "base/fd.h"
#include "sandbox/activity.h"
#include "sandbox/command_streams.h"
#include "sandbox/egress.h"
#include "sandbox/file_access.h"
#include "sandbox/late_covers.h"
#include "sandbox/outcome.h"

namespace corral::plan {
struct GrantSpec;
struct LaunchSpec;
}  // namespace corral::plan

namespace corral::sandbox {

// Something that the kernel refused, in the platform's words.
struct Denial {
  std::string operation;
  std::string target;
  std::string fix;  // the flag that would allow it, if there is one
};

// A running command with every lock of its plan in force. Destroying it kills all that is inside.
class Sandbox {
 public:
  struct Events {
    std::function<void()> stopped;              // by job control, as with Ctrl-Z
    std::function<void(const Outcome&)> ended;  // once, when no process of the command is left
    // If set, called while the sandbox is being built. If it throws, the command never starts.
    std::function<void()> starting;
    std::function<void(const FileAccess&)> accessed;  // set if the plan has `trace`
    std::function<void(const Denial&)> denied;        // if set, and the platform tells
  };

  virtual ~Sandbox() = default;

  // To the command's process group.
  virtual void signal(int number) = 0;

  // Once it has ended: lets the kernel take it down while the caller goes on.
  virtual void begin_teardown() {}

  // The master of the sandbox's pty, if one was asked for.
  virtual Fd take_terminal() = 0;

  // The UDP socket that the sandbox's lookups go to.
  virtual Fd take_dns_socket() = 0;

  // Nothing unless the plan covers files that appear later, and this back end needs to be told of
  // them.
  virtual std::unique_ptr<LateCovers> take_late_covers() { return nullptr; }

  // A new non-blocking TCP socket in the sandbox's network, to reach a server inside.
  virtual Fd open_socket_inside(int family) = 0;

  // Where the sandbox shares the host's loopback: whether one of its processes made a connection.
  virtual bool made_connection(const Fd& /*accepted*/) { return false; }

  // Null if the back end cannot tell.
  virtual Activity* activity() { return nullptr; }

  // For `corral ps`. Nothing if the back end cannot tell.
  virtual std::optional<CurrentUse> current_use() { return std::nullopt; }

  struct Granted {
    std::string note;                         // for the user, or empty
    std::unique_ptr<LateCovers> late_covers;  // if the grant's tree covers new files
  };

  // For `corral allow`: shows one more of the host's paths. If it throws, nothing is shown.
  virtual Granted grant(const plan::GrantSpec& /*grant*/) {
    throw Error("this runtime cannot show a path later");
  }

  // For `corral exec`: one more terminal that the sandbox may use.
  virtual Pty open_terminal() {
    throw Error("this runtime cannot give a command a terminal later",
                {{"go without", "corral exec RUN -- COMMAND </dev/null 2>&1 | cat"}});
  }
};

// Throws, and never starts the command, if any lock cannot be set. No other thread may exist yet.
std::unique_ptr<Sandbox> launch(const plan::LaunchSpec& spec, CommandStreams streams,
                                EventLoop& loop, Egress& egress, Sandbox::Events events);

}  // namespace corral::sandbox
