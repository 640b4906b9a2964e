#pragma once

#include <string>
#include <string_view>

namespace corral::git {

// A git config with no credential in it: URLs lose their user and password, and a setting that is
// itself a credential, such as an Authorization header or a helper that prints a password, is left
// out. Every other byte stays, and so does the number of each line. A URL whose user is a plain
// name, as in ssh://git@host, holds no credential.
std::string without_credentials(std::string_view config_text);

}  // namespace corral::git
