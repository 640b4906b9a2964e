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
  ToolSettings,  // parsed, and each value judged by its name, or by its place in an agent's schema
  Markup,        // XML, in which an element gives a variable's name and value
};

// An example, such as .env.example, has the role Other.
FileRole role_of(std::string_view name);

// For the files in which an editor or a runner keeps the variables that it starts a program with.
FileRole role_for_editors(std::string_view path);

}  // namespace corral::workspace
