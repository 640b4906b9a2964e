#pragma once

// The supervisor's half of a run's bridges. It reads nothing of the sandbox's: each connection goes
// to a confined worker, which may then name one of the run's services.

#include <cstdint>
#include <functional>
#include <memory>

#include "base/event_loop.h"
#include "bridge/mcp_link.h"
#include "plan/plan.h"
#include "record/run_record.h"
#include "terminal/streams.h"

namespace corral::bridge {

class Bridges {
 public:
  // Leads a port of the host's loopback into the sandbox. Throws if it cannot.
  using Publish = std::function<void(std::uint16_t port)>;

  virtual ~Bridges() = default;

  virtual void use_mcp_servers(McpLinks links) = 0;

  // Once the project's remotes are noted, and before any thread exists. Throws to refuse the
  // launch.
  virtual plan::LaunchSpec prepare(plan::LaunchSpec spec) = 0;

  // After the launch, and before the streams start.
  virtual void attach(terminal::Streams& streams, Publish publish) = 0;

  // When the command has ended.
  virtual void stop() = 0;

  // Once the terminal is the user's again.
  virtual void conclude() = 0;
};

// Null if the plan has no bridge. The arguments must outlive it. Throws to refuse the launch.
std::unique_ptr<Bridges> make_bridges(const plan::Plan& plan, record::RunRecord& record,
                                      EventLoop& loop, bool quiet);

}  // namespace corral::bridge
