#pragma once

// Where the user's own environment and settings send an agent, if not to its maker's API.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "policy/policy.h"

namespace corral::policy {

// A change to the sandbox's copy of a settings file.
struct SettingEdit {
  std::string file;  // absolute, on the host
  std::vector<std::string> field;
  std::string json;  // "null" removes the field
};

struct EndpointSetup {
  // By the name of one of the profile's keys: its source, in place of the usual search.
  std::map<std::string, Secret> sources;
  std::set<std::string> plain_http;  // keys, and the login's placeholder, with an http:// URL
  // Variables that stay out however they are passed, with the keys that have no endpoint here.
  std::set<std::string> withheld;
  std::map<std::string, std::string> variables;  // set even under `env: {allow: [...]}`
  std::vector<NetworkRule> login_hosts;          // where the login may go, if not to the API hosts
  std::vector<SettingEdit> edits;
  std::map<std::string, std::string> home_files;  // stand-ins for a cloud's credential files
  std::vector<Fix> unfollowed;                    // what was not followed, and how to have it
};

}  // namespace corral::policy
