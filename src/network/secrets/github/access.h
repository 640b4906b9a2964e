#pragma once

// A run's way to its repository: the token that the vault holds, and the gateway's orders.

#include <optional>
#include <vector>

#include "network/secrets/vault.h"
#include "protocol/repository_scope.h"

namespace corral::network {

// Nothing if the plan has no repository or that has no token. It is fetched once in a broker, so
// that making a clone and working in it take one password prompt. Warns of a wide token. Throws.
std::optional<Holding> repository_token(const VaultOrder& order);

// One scope if the target is one of the repository's hosts, else none.
std::vector<protocol::wire::RepositoryScope> scopes_for(
    const std::optional<policy::RepositoryGrant>& grant, const protocol::HostPort& target,
    const std::vector<std::string>& placeholders);

}  // namespace corral::network
