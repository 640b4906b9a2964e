#pragma once

#include <functional>
#include <memory>

#include "base/event_loop.h"
#include "plan/launch_spec.h"
#include "plan/network.h"
#include "record/event.h"
#include "sandbox/egress.h"
#include "sandbox/sandbox.h"

namespace corral::network {

class RunSecrets;
class StartedGateway;

// The supervisor's half of a run's network: it decides, resolves and dials, and the gateway reads
// the bytes.
class Network : public sandbox::Egress {
 public:
  // Asks the user about a connection that no rule allows, once at a time for each host and port.
  // A yes adds a rule for that host and port.
  using Ask = std::function<void(const std::string& host, std::uint16_t port,
                                 std::function<void(bool allowed)> answer)>;

  // To be added to the plan before the launch.
  virtual plan::Provisions take_provisions() = 0;

  // After the launch. `ask` is called only under --ask.
  virtual void attach(sandbox::Sandbox& sandbox, Ask ask) = 0;

  // Adds a rule to a running sandbox. Throws if the policy forbids it.
  virtual void allow(const policy::NetworkRule& rule) = 0;

  // Shows one more server of the sandbox's. Gives the mapping with the host's port, or throws.
  virtual policy::PortMapping publish(const policy::Setting<policy::PortMapping>& port,
                                      sandbox::Sandbox& sandbox) = 0;
  [[nodiscard]] virtual std::vector<policy::Setting<policy::PortMapping>> published() const = 0;

  // After the command has ended: logs what is still open and ends the gateway. It runs the loop
  // for a moment, so no handler may call it.
  virtual void finish() = 0;
};

// Starts no thread, and no process unless TLS is to be intercepted. It takes over `gateway`, if
// there is one. Throws to refuse the launch.
std::unique_ptr<Network> prepare_network(const plan::NetworkSpec& spec,
                                         const host::Locations& locations, RunSecrets secrets,
                                         EventLoop& loop, record::EventSink& log,
                                         StartedGateway* gateway);

}  // namespace corral::network
