#pragma once

// The user's keychain on a Mac, through the system's `security` program, which the agents' items
// already trust. On any other system it holds nothing.

#include <optional>
#include <string>

namespace corral::agent {

std::optional<std::string> read_keychain(const std::string& service, const std::string& account);

// Throws unless the item holds the text afterwards.
void write_keychain(const std::string& service, const std::string& account,
                    const std::string& text);

}  // namespace corral::agent
