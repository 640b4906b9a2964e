#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace corral {

struct Limits;
struct LaunchSpec;

// A folder or file on some file system that the run can fill.
struct WritablePlace {
  std::string inside;
  std::string on_host;  // where its writes land
};

// The private home, the writable grants, and the host's mounts within those.
std::vector<WritablePlace> writable_places(const LaunchSpec& spec);

// The most that one call may take at once, if the limits and the reserves are to hold.
std::optional<std::uint64_t> largest_allocation(const Limits& limits,
                                                const std::vector<WritablePlace>& places);

// The policy's `disk_reserve`. Zero turns the reserve off.
std::optional<std::uint64_t> asked_reserve(const Limits& limits);

}  // namespace corral
