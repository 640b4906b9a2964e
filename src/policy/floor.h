#pragma once

// What the machine's owner lets no user, project or flag loosen. docs/policy.md describes it.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/paths.h"
#include "policy/policy.h"

namespace corral::policy {

inline constexpr std::string_view kFloorFolder = "/etc/corral";
inline constexpr std::string_view kFloorPath = "/etc/corral/policy.yaml";

struct Floor {
  std::string text;  // of the file
  std::vector<FileRule> denials;
  std::vector<FileRule> denials_anywhere;  // globs that start with "**/", and have no folder yet
  std::vector<NetworkRule> denied_hosts;
  Resources limits;
  std::vector<Setting<std::string>> forbidden;  // names of features

  // Each is the most that a run may have, where it is set. The first implies the other two, since a
  // socket or a proxy would lead around it.
  std::optional<Setting<std::vector<NetworkRule>>> network;
  std::optional<Setting<std::vector<NetworkRule>>> proxies;
  std::optional<Setting<std::vector<FileRule>>> sockets;
};

// `~` stands for each of `homes`.
Floor read_floor(std::string text, Folders folders, const std::vector<std::string>& homes);

inline bool is_of_floor(const Origin& origin) {
  return origin.layer == Origin::Layer::Floor;
}

// "/etc/corral/policy.yaml:3: this machine REASON (ASKED)", with a last fix that says who can help.
Error floor_refusal(const Origin& floor, std::string_view reason, const Origin& asked,
                    std::vector<Fix> fixes = {});

// Throws if the policy uses a feature that its floor forbids.
void refuse_forbidden_features(const Policy& policy, const Floor& floor);

// The same for one feature, which a live run is to gain.
void refuse_if_forbidden(const Floor& floor, std::string_view feature, const Origin& asked);

}  // namespace corral::policy
