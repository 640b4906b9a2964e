#pragma once

// The supervisor's end of the secrets. It knows where each may go, and never its value: the broker
// hands that straight to the gateway.

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/channel.h"
#include "network/secrets/messages.h"
#include "plan/launch_spec.h"
#include "protocol/gateway_messages.h"
#include "protocol/host_name.h"

namespace corral::network {

// corral-broker, as the keeper of secrets. It ends with its last holder.
class BrokerProcess {
 public:
  // Starts it, unless somebody holds it. So one broker, and one password prompt, can serve a clone
  // and the run in it.
  static std::shared_ptr<BrokerProcess> hold(const host::Locations& locations);

  explicit BrokerProcess(const host::Locations& locations);
  BrokerProcess(const BrokerProcess&) = delete;
  BrokerProcess& operator=(const BrokerProcess&) = delete;
  ~BrokerProcess();

  // Waits while a secret's command runs. Throws to refuse the launch.
  [[nodiscard]] VaultContents open_vault(const plan::NetworkSpec& spec,
                                         const plan::LaunchSpec& launch) const;
  [[nodiscard]] Fd gateways_end() const { return duplicate(gateways_end_.fd()); }

 private:
  std::string program_;
  pid_t process_ = 0;
  Channel channel_;
  Channel gateways_end_;
};

class RunSecrets {
 public:
  // Has the broker read them, if there are any, and erases them from this process. Throws.
  RunSecrets(const plan::NetworkSpec& spec, const plan::LaunchSpec& launch);

  [[nodiscard]] bool empty() const { return contents_.secrets.empty(); }
  [[nodiscard]] const host::Environment& placeholders() const { return contents_.placeholders; }
  [[nodiscard]] std::vector<policy::NetworkRule> hosts() const;
  // Empty if the run has no broker.
  [[nodiscard]] Fd gateways_end() const { return broker_ ? broker_->gateways_end() : Fd(); }

  // Adds what the gateway may do with them on a connection. `is_private` says that the address that
  // was dialled is not a public one.
  void describe(const protocol::HostPort& target, bool is_private,
                protocol::wire::Carry& order) const;

 private:
  std::shared_ptr<BrokerProcess> broker_;
  VaultContents contents_;
};

}  // namespace corral::network
