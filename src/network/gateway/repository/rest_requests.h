#pragma once

#include "network/gateway/repository/forge.h"

namespace corral::network {

// Admits or refuses a request to the REST API. False if it is not about the scope's repository.
Task<bool> judge_rest_request(Forge& forge);

}  // namespace corral::network
