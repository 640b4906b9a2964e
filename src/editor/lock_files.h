#pragma once

// An editor announces itself in FOLDER/PORT.lock, which holds its token. Only a process that
// exits straight afterwards reads these.

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"

namespace corral::editor {

struct OpenEditor {
  Fd socket;
  std::uint16_t port = 0;
  std::string name;
  std::string token;
};

// Connects to an editor that has the project, or a folder in or around it, open. The one at
// `preferred_port` comes first, then the one that started last.
std::optional<OpenEditor> connect_to_editor(const std::string& folder, const std::string& project,
                                            const std::string& preferred_port);

}  // namespace corral::editor
