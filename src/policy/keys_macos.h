// The settings that matter only on macOS. Other platforms accept them, so that one file serves all.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "policy/keys.h"

namespace corral::policy {

// In `local_ports`, and in the lists of ports that a plan makes from it.
inline constexpr std::uint16_t kEveryPort = 0;

// Each has a file in profiles/seatbelt.
inline constexpr std::array<std::string_view, 4> kMacosServices = {"certificates", "file_watching",
                                                                   "parent_folders", "preferences"};

KeyReader read_local_ports;
KeyReader read_macos_services;

// "port 3000" or "every port".
std::string port_in_words(std::uint16_t port);

}  // namespace corral::policy
