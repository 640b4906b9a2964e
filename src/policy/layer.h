#pragma once

// One file, or the flags: what it says, before the layers are put together.

#include <array>
#include <bitset>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/document.h"
#include "policy/paths.h"
#include "policy/policy.h"

namespace corral::policy {

// The parts of a policy that can each have a base of their own.
enum Section { kFsSection, kNetworkSection, kEnvSection, kOtherSection, kSectionCount };
using Sections = std::bitset<kSectionCount>;
inline constexpr Sections kAllSections{~0ULL};

struct Base {
  Setting<std::string> name;  // as written
  Sections sections;
};

struct Layer : KeyValues {
  std::vector<Base> bases;
  Setting<Sections> cleared;  // `base: none`: the grants of the layers below are dropped
  std::optional<Setting<std::string>> agent;
  Setting<bool> skip_permissions;
  std::map<std::string, Setting<std::string>> agent_settings;  // by agent; "" stands for any
};

struct PolicyText {
  std::string path;  // absolute
  std::string content;
};

// The origin of a layer's own file. Its bases rank just below it.
Origin file_origin(Origin::Layer layer, std::string_view path, const Folders& folders);

// Checks the whole text, and keeps the keys of `sections`.
Layer read_layer(std::string_view text, const Origin& file, const Folders& folders,
                 Sections sections = kAllSections);

// Adds one top-level key's value to the layer.
void read_key(const YamlNode& entry, const Folders& folders, Layer& layer);

inline constexpr std::size_t kMaxBaseDepth = 10;

// Gives the content of the file that `base:` names at `asked_at`, or throws.
using ReadBase = std::function<std::string(const std::string& path, const Origin& asked_at)>;

// The layer of the file at `path` after all those that it extends, lowest first.
std::vector<Layer> with_bases(Layer top, const std::string& path, const Folders& folders,
                              const ReadBase& read);

// Calls visit(key, member) for each limit, where `member` points into Resources.
template <typename Visit>
void for_each_limit(Visit visit) {
  visit("cpu", &Resources::cpu);
  visit("cpus", &Resources::cpus);
  visit("memory", &Resources::memory);
  visit("max_fds", &Resources::max_fds);
  visit("max_pids", &Resources::max_pids);
  visit("disk", &Resources::disk);
  visit("disk_reserve", &Resources::disk_reserve);
  visit("timeout", &Resources::timeout);
}

// Those that a policy may have at its top level.
Names policy_keys();

// In the order of each enumeration.
inline constexpr std::array<std::string_view, 4> kAccessNames = {"rw", "ro", "deny-write", "deny"};
inline constexpr std::array<std::string_view, 4> kIsolationNames = {"default", "standard", "strict",
                                                                    "network"};
inline constexpr std::array<std::string_view, 3> kWorkspaceNames = {"live", "review", "readonly"};
inline constexpr std::array<std::string_view, 5> kScanNames = {"off", "warn", "mask", "hide",
                                                               "refuse"};

}  // namespace corral::policy
