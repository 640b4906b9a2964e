#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "workspace/entry.h"

namespace corral::workspace {

using FileTest = std::function<bool(const std::string& path, const TreeEntry& entry)>;

// Up to `most` files of the host's project that pass the test, outside git's folders. The test is
// called on several threads.
std::vector<std::string> search_files(int top, std::size_t most, const FileTest& is_wanted);

}  // namespace corral::workspace
