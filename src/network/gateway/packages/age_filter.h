#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "network/gateway/request_filter.h"

namespace corral::network {

// For a host that dates_its_packages(). Refusing a download is the lock. Leaving its version out of
// the lists lets a package manager settle on an older one.
std::unique_ptr<RequestFilter> make_age_filter(std::string host, std::chrono::seconds min_age);

}  // namespace corral::network
