// What a plan for macOS has beyond its mounts.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace corral::plan {

// On macOS nothing is mounted: the plan's mounts say what is granted and covered, by path.
struct SeatbeltSpec {
  // A deny glob, which here covers files made later too.
  struct Pattern {
    bool hides = true;  // else it only forbids writing
    std::string folder;
    std::string glob;
    std::vector<std::string> exceptions;  // granted by their exact paths
  };
  std::vector<Pattern> patterns;
  std::vector<std::string> future_guarded;
  std::vector<std::string> known_to_exist;  // they can be looked up, but not read
  std::set<std::string> services;

  // On the loopback that the sandbox shares with the host. They may hold kEveryPort.
  std::set<std::uint16_t> listen_ports;
  std::set<std::uint16_t> connect_ports;
  std::set<std::uint16_t> denied_ports;
  bool may_use_proxy = false;
  std::uint16_t proxy_port = 0;  // known just before the launch
};

}  // namespace corral::plan
