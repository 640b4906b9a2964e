#pragma once

// A file, link or folder as a stream of bytes. Neither end follows a link, and the reader writes
// nowhere but under the name that it was given, whatever the stream says.

#include <string>

#include "base/fd.h"

namespace corral::sandbox {

inline constexpr int kMaxStreamedDepth = 200;
inline constexpr const char* kStreamCutShort = "the copy was cut short";

// Pipes, sockets and devices are refused.
void pack_tree(int folder, const std::string& name, int output);

// Merges into a folder that is there. Modes and times are kept, but for set-id bits.
void unpack_tree(int input, int folder, const std::string& name);

// It never waits on a pipe or device.
Fd open_regular_file(int folder, const std::string& path, int flags);

void copy_to_end(int from, int to, const std::string& path);

}  // namespace corral::sandbox
