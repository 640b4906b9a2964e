#pragma once

// The package managers' settings, as the sandbox gets them.

#include <map>
#include <string>
#include <vector>

#include "agent/setup/user_files.h"
#include "host/setup_facts.h"
#include "policy/policy.h"

namespace corral::agent {

// A registry that the user's settings name, and that is not a public one used without a token.
struct PrivateRegistry {
  std::string tool;
  policy::NetworkRule host;
  bool has_token = false;
  bool is_for_project = false;  // the project seems to use the tool
};

struct PackageSettings {
  std::map<std::string, host::SettingsCopy> files;  // by their place in the home
  host::Environment variables;
  std::vector<PrivateRegistry> registries;
  std::vector<policy::Secret> tokens;     // of the registries that the policy names
  std::vector<std::string> named_paths;   // by files that no sandbox could have written
  std::vector<std::string> problems;      // files that cannot be parsed
  std::vector<std::string> unread_files;  // the settings of other tools that the project uses
  std::vector<std::string> files_above;   // of the project, that its tools read and that stay out
  std::string go_proxy;                   // as the user set it, if at all
  bool names_pnpm_store = false;
};

// What does not come along is told to `files`.
PackageSettings read_package_settings(const policy::Policy& policy, UserFiles& files);

// All that a download needs of a registry: GET, HEAD, and the POST of `npm audit`.
std::vector<policy::NetworkRule> download_rules(const policy::NetworkRule& host);

// Whether the user allowed that very host, and not a preset or a wildcard that covers it. Only then
// is its token used.
bool is_allowed_by_name(const policy::NetworkPolicy& network, const policy::NetworkRule& host);

bool is_reachable(const policy::NetworkPolicy& network, const policy::NetworkRule& host);

}  // namespace corral::agent
