#pragma once

#include "network/gateway/repository/forge.h"

namespace corral::network {

// Admits the request, or throws a Refusal.
Task<> judge_graphql_request(Forge& forge);

}  // namespace corral::network
