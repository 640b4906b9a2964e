#pragma once

// Logins to Google Cloud and Azure, which the broker trades for short-lived tokens.

#include <string>
#include <string_view>

#include "network/secrets/broker.h"
#include "policy/policy.h"

namespace corral::network {

// Where a login of this form is traded. Empty for other forms.
std::string_view token_host_of(policy::Secret::Form form);

// The broker uses the host's network whatever the sandbox may reach, but obeys `network_deny`.
void refuse_denied_token_host(const policy::Secret& secret, const policy::NetworkPolicy& rules);

// The token endpoint's answer. `login` is Google's JSON for a user or a service account, or Azure's
// `tenant_id`, `client_id`, `client_secret` and `scope`. Throws, and no message holds any of it.
std::string trade_cloud_login(const Broker& broker, policy::Secret::Form form,
                              std::string_view login);

}  // namespace corral::network
