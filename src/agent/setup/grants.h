#pragma once

// Read-only grants for what the user's own settings name.

#include <set>
#include <string>
#include <string_view>

#include "agent/setup/user_files.h"
#include "host/facts.h"
#include "policy/policy.h"

namespace corral::agent {

class SetupGrants {
 public:
  SetupGrants(const policy::Policy& policy, host::HostFacts& host, UserFiles& files)
      : policy_(policy), host_(host), files_(files) {}

  // Whether the sandbox sees a path that is free of links.
  [[nodiscard]] bool is_visible(std::string_view path) const;

  // Grants a file or folder, if it exists. One that may not be granted, as a sandbox could have
  // chosen it, is left behind. `what` says what it is, as in "git's hooks".
  void show(const std::string& path, std::string_view what, bool may_grant = true);

  // The same for a folder of hooks, with the programs that they link to or name.
  void show_hooks(const std::string& folder, std::string_view what, bool may_grant);

  // The programs and scripts that a shell command names by their full paths, and folders of
  // nothing else. Any other file that it names could be a key, and is left behind.
  void show_programs(std::string_view command, std::string_view what, bool may_grant);

  // Lets a path through links lead where it does on the host.
  void add_links(const std::string& path);

 private:
  void show_program(const std::string& path, std::string_view what, bool may_grant);
  void show_neighbours(const std::string& path, const std::string& script, std::string_view what);
  void mask_script(const std::string& path, const std::string& script);
  void show_named_folder(const std::string& path, std::string_view what, bool may_grant);
  void leave_behind(const ResolvedPath& where, std::string_view what);
  [[nodiscard]] std::vector<Link> links_for(const std::string& path,
                                            const ResolvedPath& where) const;

  const policy::Policy& policy_;
  host::HostFacts& host_;
  UserFiles& files_;
  std::set<std::string> searched_scripts_;
};

}  // namespace corral::agent
