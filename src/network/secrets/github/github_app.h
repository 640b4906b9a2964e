#pragma once

#include "network/secrets/broker.h"
#include "network/secrets/secret_source.h"

namespace corral::network {

// An hour's token for the grant's repository alone, with no permission beyond the grant's. Throws.
Token mint_app_token(const Broker& broker, const policy::RepositoryGrant& grant,
                     const policy::TokenSource& app);

// Proves to GitHub, for a few minutes, that corral holds the App's key. Throws.
std::string sign_as_app(const Broker& broker, const policy::TokenSource& app);

}  // namespace corral::network
