#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/resolved_path.h"
#include "host/environment.h"
#include "host/locations.h"
#include "policy/agents.h"
#include "policy/network.h"

namespace corral::agent {

inline constexpr std::size_t kMaxSettingsBytes = 64 << 20;

// Where an agent keeps its files on the host.
class AgentHome {
 public:
  // `once_writable` is what earlier sandboxes could write.
  AgentHome(const policy::AgentProfile& profile, const host::Locations& locations,
            const host::Environment& host, std::vector<std::string> once_writable);

  // The absolute path for one of the profile's, which a variable may have moved.
  [[nodiscard]] std::string locate(std::string_view path) const;
  [[nodiscard]] bool is_moved(std::string_view path) const;

  // A link on the way that a sandbox could have written, and so pointed at any file. Empty if none.
  [[nodiscard]] std::string doubtful_link(const ResolvedPath& where) const;

  // Nothing if the file is missing or unreadable, or the way to it is doubtful.
  [[nodiscard]] std::optional<std::string> read(const ResolvedPath& where) const;

 private:
  std::string home_;
  policy::TextMap moves_;
  std::vector<std::string> writable_;
};

// False for a reference to a variable or a file, and for what no header could carry.
bool is_literal_key(std::string_view value);

// The user's profile for an agent, which may not exist.
std::string own_profile_path(const host::Locations& locations, std::string_view agent);

// The key's variable if it is set, else the first file in which the agent has stored it.
std::optional<policy::Secret> find_agent_key(const policy::AgentKey& key, const AgentHome& home,
                                             const host::Environment& host);

}  // namespace corral::agent
