#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sandbox/linux/launcher/dispatch/dispatcher.h"

namespace corral::sandbox {

// The arguments of rename, renameat or renameat2. The folders are the caller's descriptors.
struct RenameCall {
  int from_folder = -1;
  std::string from;
  int to_folder = -1;
  std::string to;
  unsigned flags = 0;
};

// Nothing if the rename is not one that it helps with.
using RenameHelper = std::function<std::optional<Reply>(const Call&, const RenameCall&)>;

// Unless the helper answers, the kernel carries out the call.
Dispatcher::Handlers rename_handlers(RenameHelper helper);

// An O_PATH descriptor of what a path from one of the caller's folders means to the caller. Empty,
// with errno, on failure.
Fd open_for_caller(const Call& call, int folder, const std::string& path);

}  // namespace corral::sandbox
