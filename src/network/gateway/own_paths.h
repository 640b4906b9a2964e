#pragma once

#include <string>
#include <vector>

#include "network/gateway/request_filter.h"

namespace corral::network {

// The supervisor serves some paths in the server's place, such as an agent's token endpoint.
// Returns the one that a server might take the target for, if any. Throws Refusal.
const std::string* own_path_in(const protocol::RequestTarget& target,
                               const std::vector<std::string>& own);

Task<OwnAnswer> answer_own_path(Connection& connection, std::string path, FilteredRequest& request);

}  // namespace corral::network
