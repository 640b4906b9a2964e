#pragma once

// What init leaves for corral-engine. That starts as pid 1 with the sandbox's view as its root, the
// command's socket as its standard input, and the link to the file server as its standard output.

namespace corral::sandbox {

inline constexpr const char* kFirstRoot = "/dev";  // where it finds the folders below
inline constexpr const char* kOwnStore = "/storage";
inline constexpr const char* kBorrowedStore = "/borrowed";
inline constexpr const char* kCpuFolder = "/sys/devices/system/cpu";
inline constexpr int kSecondsToStop = 5;  // for a container, when the run ends

}  // namespace corral::sandbox
