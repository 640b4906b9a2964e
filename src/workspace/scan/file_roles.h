#pragma once

// What a file's name says of the secrets that it may hold.

#include <cstdint>
#include <string_view>

namespace corral::workspace {

// These numbers are stored.
enum class FileRole : std::uint8_t {
  Other,     // only a value with a shape of its own is a secret
  Settings,  // so is the value of a name such as `password`, as in .npmrc
  Env,       // the same, and every line is meant to set a variable
  Secrets,   // every value is one, as in secrets.yaml
  Keys,      // all of it is one, as in .pgpass or a .p12 file
  GitConfig,
  AgentSettings,  // its values are judged by their place in that agent's schema
};

// An example, such as .env.example, has the role Other.
FileRole role_of(std::string_view name);

}  // namespace corral::workspace
