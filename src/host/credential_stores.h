#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace corral::host {

// The store of profiles/credential-stores.list that a grant of the path would open, if any: one
// that it lies in, by its name or where its links lead, or one within it that exists.
std::optional<std::string> credential_store_at(const std::string& path, std::string_view home);

}  // namespace corral::host
