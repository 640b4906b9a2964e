#pragma once

#include <optional>

#include "gateway/request_filter.h"

namespace corral {

// The supervisor's answer, if the request is for one of the paths that it serves in the server's
// place, such as an agent's token endpoint.
Task<std::optional<OwnAnswer>> answer_own_path(Connection& connection, FilteredRequest& request);

}  // namespace corral
