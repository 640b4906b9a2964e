#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace corral::plan {
struct Limits;
struct LaunchSpec;
}  // namespace corral::plan

namespace corral::sandbox {

// A folder or file on some file system that the run can fill.
struct WritablePlace {
  std::string inside;
  std::string on_host;  // where its writes land
};

// The private home, the writable grants, and the host's mounts within those.
std::vector<WritablePlace> writable_places(const plan::LaunchSpec& spec);

// The most that one call may take at once, if the limits and the reserves are to hold.
std::optional<std::uint64_t> largest_allocation(const plan::Limits& limits,
                                                const std::vector<WritablePlace>& locations);

// The policy's `disk_reserve`. Zero turns the reserve off.
std::optional<std::uint64_t> asked_reserve(const plan::Limits& limits);

}  // namespace corral::sandbox
