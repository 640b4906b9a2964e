#pragma once

// What --containers needs of this machine.

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "host/environment.h"

namespace corral::host {

// The ids that /etc/subuid and /etc/subgid lend to the user, and the set-uid programs that map
// them.
struct SubordinateIds {
  static constexpr std::uint32_t kCount = 65'536;

  std::uint32_t first_user = 0;  // 0: none
  std::uint32_t first_group = 0;
  std::string map_users;
  std::string map_groups;
};

struct EngineFacts {
  SubordinateIds ids;
  std::string podman;  // as PATH leads to them; empty if it does not
  std::string crun;
  std::vector<Fix> missing;  // each labelled with what is missing
};

// The first of at least kCount ids that the text of such a file gives the user, or 0.
std::uint32_t first_subordinate_id(std::string_view text, std::string_view name, std::uint32_t uid);

SubordinateIds find_subordinate_ids();
EngineFacts find_engine(const Environment& environment);

// The first program of that name in the absolute folders of PATH, or empty.
std::string find_on_path(const Environment& environment, std::string_view name);

}  // namespace corral::host
