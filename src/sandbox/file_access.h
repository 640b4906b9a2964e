#pragma once

#include <cstdint>
#include <string>

namespace corral::sandbox {

// A call that the command is about to make on a path. It is for the user's information, and decides
// nothing: a command that wants to can change the path after it was read.
struct FileAccess {
  enum class Use : std::uint8_t { Look, Read, Execute, Write, MakeFolder, Connect };

  Use use = Use::Look;
  std::string path;  // absolute, but as the command spelt it
  // In the sandbox.
  bool exists = false;
  bool folder_exists = false;
};

}  // namespace corral::sandbox
