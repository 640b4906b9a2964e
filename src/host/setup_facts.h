#pragma once

// What comes along of the user's set-up: git's, the package managers' and the version managers'.
// None of it is a credential.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/resolved_path.h"
#include "host/environment.h"
#include "policy/network.h"
#include "policy/policy.h"

namespace corral::host {

struct SettingsCopy {
  std::optional<std::string> text;  // nothing: an earlier copy is to go
  std::string source;               // the host's file, if there is one
};

// A line of the host's /etc/hosts.
struct LoopbackName {
  std::string address;
  std::string name;
};

struct SetupFacts {
  std::map<std::string, SettingsCopy> home_files;  // by their place in the home
  Environment variables;
  std::vector<policy::Secret> tokens;  // of the registries that the policy names
  std::vector<Link> links;             // made as on the host; they grant nothing
  std::string entered_as;  // the current folder as the shell spells it, if that has links
  std::vector<LoopbackName> loopback_names;
  std::map<std::string, std::string> notes;  // for the state folder, by absolute path
};

}  // namespace corral::host
