#pragma once

#include <memory>

#include "network/gateway/request_filter.h"
#include "protocol/repository_scope.h"

namespace corral::network {

// Adds the token to what the scope allows. Other requests are left to the network's rules, and
// never get it.
std::unique_ptr<RequestFilter> make_repository_filter(protocol::wire::RepositoryScope scope);

}  // namespace corral::network
