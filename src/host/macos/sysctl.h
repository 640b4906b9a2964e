#pragma once

#include <sys/sysctl.h>

#include <array>
#include <cstdint>
#include <string>

namespace corral::host {

// 0 if there is no such name. A narrower number lands in the low bytes.
inline std::uint64_t sysctl_number(const char* name) {
  std::uint64_t value = 0;
  std::size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

inline std::string sysctl_text(const char* name) {
  std::array<char, 256> value{};
  std::size_t size = value.size() - 1;
  sysctlbyname(name, value.data(), &size, nullptr, 0);
  return value.data();
}

}  // namespace corral::host
