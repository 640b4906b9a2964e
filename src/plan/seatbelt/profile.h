#pragma once

#include <string>
#include <string_view>

#include "plan/launch_spec.h"

namespace corral::plan {

// Each run has a folder named with this and six more letters. The path is short, since a socket's
// must fit 104 bytes. In it:
inline constexpr std::string_view kRunFolderPrefix = "/tmp/corral-run.";
inline constexpr std::string_view kRunWritable = "w";  // TMPDIR, and a throwaway home
inline constexpr std::string_view kRunReadable = "r";  // what /run/corral holds on Linux

// The Seatbelt profile of a plan for macOS. Pure. What differs from run to run is left to its
// parameters: RUN, TTY, PROXY_PORT and TAG.
std::string seatbelt_profile(const LaunchSpec& spec);

// The text of profiles/seatbelt/NAME.sbpl.
std::string_view seatbelt_section(std::string_view name);

}  // namespace corral::plan
