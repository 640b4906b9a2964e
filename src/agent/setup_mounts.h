#pragma once

// Shows files of the user's set-up to an agent, read-only, and hides the credentials among them.

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "agent/agent_home.h"
#include "host/facts.h"
#include "policy/policy.h"

namespace corral::agent {

struct FolderContents {
  std::vector<std::string> files;  // the user's own, which may name others or hold a token
  std::vector<std::string> links;
  std::vector<std::string> credentials;
};

// Paths are relative to the folder. Nothing if it has more than `most` entries. Installed packages
// are not entered, and of a published folder, such as a plug-in's, only credentials are listed.
std::optional<FolderContents> list_setup_folder(const std::string& folder, bool is_published,
                                                std::size_t most);

class SetupMounts {
 public:
  SetupMounts(const policy::Policy& policy, host::HostFacts& host, const AgentHome& home);

  // Where one of the profile's paths leads, if it is to come along. The host's agent obeys it, so
  // it is guarded too, in case a link or a rule puts it within reach.
  std::optional<ResolvedPath> find_source(const std::string& path);
  std::optional<ResolvedPath> admit_source(const std::string& path, ResolvedPath where);

  // A file or folder that no rule denies, reached through no doubtful link. It names such a link.
  bool admits(const ResolvedPath& where);
  bool is_reached_safely(const ResolvedPath& where);
  [[nodiscard]] bool is_left_out(std::string_view path) const;  // by the profile's `without`

  // The sandbox sees it as it is: it is the project's or the system's, or a rule grants it.
  [[nodiscard]] bool is_granted(std::string_view path) const;
  [[nodiscard]] bool is_shown(std::string_view path) const;  // as a toolchain or by show()

  // The folder around the path that this sandbox or an earlier one could write. Empty if none.
  [[nodiscard]] std::string writable_around(std::string_view path) const;

  // `place` is where the agent will look for it. With `one_link`, one link stands for all those on
  // the way, so that the folder around it stays a private one.
  void show(const std::string& place, ResolvedPath where, bool one_link);
  void hide(ResolvedPath where);
  void guard_if_writable(const ResolvedPath& where);

  void leave_behind(std::string what, std::string fix = {});
  [[nodiscard]] std::string shown(std::string_view path) const;  // with "~" for the home

 private:
  using PathSet = std::set<std::string, std::less<>>;

  void keep_private(std::string_view folder);

  const policy::Policy& policy_;
  const policy::AgentProfile& profile_;
  host::HostFacts& host_;
  const AgentHome& home_;
  PathSet granted_;
  PathSet shown_;
  PathSet linked_places_;
  PathSet private_folders_;  // a link in the place of one would hide what corral puts there
};

}  // namespace corral::agent
