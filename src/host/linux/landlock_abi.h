#pragma once

// Landlock's interface, with what is newer than the distribution's headers.

#include <cstdint>

#include "base/fd.h"

namespace corral::host::landlock {

inline constexpr std::uint64_t kExecute = 1U << 0;
inline constexpr std::uint64_t kWriteFile = 1U << 1;
inline constexpr std::uint64_t kReadFile = 1U << 2;
inline constexpr std::uint64_t kReadFolder = 1U << 3;
inline constexpr std::uint64_t kAllOfAbi2 = (1U << 14) - 1;
inline constexpr std::uint64_t kTruncate = 1U << 14;     // ABI 3
inline constexpr std::uint64_t kDeviceIoctl = 1U << 15;  // ABI 5
inline constexpr std::uint64_t kConnectUnix = 1U << 16;  // to a socket made outside the domain

inline constexpr std::uint64_t kScopeAbstractSocketsAndSignals = 0b11;  // ABI 6

int abi();  // 0 if there is none

// An empty Fd, with errno, if the kernel does not know a right.
Fd make_ruleset(std::uint64_t file_rights, std::uint64_t scopes);

}  // namespace corral::host::landlock
