#pragma once

// Credentials in the settings of git and the package managers.

#include <functional>
#include <string>
#include <string_view>

namespace corral::agent {

// Whether one of the globs, given between spaces, matches the name.
bool matches_any_name(std::string_view patterns, std::string_view name);

// Whether the name is that of a password or token, and the value more than a switch or a number.
bool is_credential_setting(std::string_view name, std::string_view value);

// Is given a URL's login, still percent-encoded, and the URL without it. Returns the login to put
// there, or nothing to have none.
using LoginEditor = std::function<std::string(std::string_view login, const std::string& url)>;

// Edits the login of each URL in the text. The "git" of ssh://git@host is none.
std::string edit_url_logins(std::string_view text, const LoginEditor& edit);

// False if there was none.
bool remove_url_logins(std::string& text);

}  // namespace corral::agent
