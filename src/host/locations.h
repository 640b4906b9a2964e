#pragma once

#include <string>
#include <string_view>

namespace corral::host {

// Where a run starts from, as absolute paths. `current`, `home`, `project` and `program` hold no
// link.
struct Locations {
  std::string current;
  std::string home;
  std::string named_home;          // as $HOME spells it, links and all
  std::string project;             // the git work tree around `current`, else `current`
  std::string config;              // $XDG_CONFIG_HOME/corral, which may not exist
  std::string state;               // $XDG_STATE_HOME/corral, which may not exist
  std::string project_state;       // this project's folder under `state`
  std::string program;             // this binary
  std::string gateway;             // corral-gateway, found relative to this binary
  std::string doubted_repository;  // around `current`, but perhaps made by a sandbox
};

// In /proc, or in /dev but for /dev/shm.
bool is_kernel_path(std::string_view path);

// Not the home, a folder above it, or one that the whole machine shares.
bool can_be_project(const Locations& locations);

}  // namespace corral::host
