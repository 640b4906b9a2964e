#pragma once

#include <string>
#include <vector>

#include "host/facts.h"

namespace corral::agent {

// Package managers take a blocked registry for a flaky one, and npm retries for over a minute. For
// each tool that this job may use and whose registry no rule allows, this sets it to give up soon.
void shorten_retries(const policy::Policy& policy, const std::vector<std::string>& command,
                     host::HostFacts& host);

}  // namespace corral::agent
