#pragma once

#include "network/secrets/vault.h"

namespace corral::network {

// Puts an agent's OAuth login in the vault, or a place for the one that it may make from inside,
// and has the vault answer for the agent's token endpoint, so that no token enters the sandbox.
void hold_login(const VaultOrder& order, const host::Environment& host, Vault& vault);

}  // namespace corral::network
