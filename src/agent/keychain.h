#pragma once

// The user's keychain on a Mac, through the system's `security` program, which the agents' items
// already trust. On any other system it holds nothing.

#include <optional>
#include <string>

namespace corral::agent {

std::optional<std::string> read_keychain(const std::string& service, const std::string& account);

// Throws unless the text could be stored even if it grew by that many bytes. The program takes a
// longer one only as an argument, which any process can read.
void require_keychain_room(const std::string& service, const std::string& account,
                           const std::string& text, std::size_t growth);

// Throws unless the item holds the text afterwards.
void write_keychain(const std::string& service, const std::string& account,
                    const std::string& text);

}  // namespace corral::agent
