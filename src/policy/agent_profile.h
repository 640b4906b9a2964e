#pragma once

// What one coding agent needs. docs/agents.md describes the keys. Paths start at the home.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policy/document.h"
#include "policy/endpoints.h"
#include "policy/network.h"

namespace corral::policy {

using TextMap = std::map<std::string, std::string>;
using ListMap = std::map<std::string, std::vector<std::string>>;

// A variable that holds a credential.
struct AgentKey {
  std::string name;
  std::vector<NetworkRule> hosts;  // empty: the profile's API hosts
  TextMap stored;                  // file to field: where the agent keeps it if it is not set
};

// Where the parts of an OAuth login are in the agent's JSON file, as dotted paths.
struct LoginFields {
  std::string access_token;
  std::string refresh_token;
  std::string id_token;
  std::string scopes;        // a list
  std::string expires_at;    // in milliseconds since 1970
  std::string refreshed_at;  // as RFC 3339

  template <typename Visit>
  static void for_each(Visit visit) {
    visit("access_token", &LoginFields::access_token);
    visit("refresh_token", &LoginFields::refresh_token);
    visit("id_token", &LoginFields::id_token);
    visit("scopes", &LoginFields::scopes);
    visit("expires_at", &LoginFields::expires_at);
    visit("refreshed_at", &LoginFields::refreshed_at);
  }
};

struct LoginProfile {
  std::string file;
  std::string keychain;
  std::vector<std::string> locks;  // folders that the agent makes while it refreshes
  std::string token_url;
  std::string client_id;
  LoginFields fields;
  std::vector<std::string> keep;          // harmless fields that the agent needs
  std::string variable;                   // by which it also takes an access token
  std::vector<std::string> refused_urls;  // they would turn the login into another credential
};

// What a value in the agent's settings is. That decides how it is masked, and what it brings along.
enum class FieldKind {
  Unknown,
  Text,        // prose, a name or a rule: never a credential
  Credential,  // always one
  Variables,
  Headers,
  Command,    // a line for a shell, or a list of words
  File,       // or folder, that the agent reads
  Workspace,  // a folder that the agent may work in
  Url,        // that the agent calls
  Server,     // an MCP server, whose members have the same meaning for every agent
};

// It holds for all that lies within the field, unless another rule names that.
struct FieldRule {
  std::vector<std::string> path;  // "*" is any key, and a first "**" any keys. Lists add no part.
  FieldKind kind = FieldKind::Unknown;
};

struct AgentProfile {
  std::string name;
  std::string program;
  std::vector<NetworkRule> api_hosts;         // it needs one of them, or one of a key's own
  std::vector<NetworkRule> login_hosts;       // it can work without them
  std::vector<std::string> background_hosts;  // it asks them for updates or tips, unbidden
  std::vector<AgentKey> keys;
  std::optional<LoginProfile> login;
  EndpointSetup endpoints;  // from the user's set-up, and not from a profile's file

  std::vector<std::string> pass;
  TextMap set;
  std::vector<std::string> arguments;
  std::vector<std::string> skip_permissions;  // the flag, then its other spellings

  std::vector<std::string> settings;
  ListMap pick;
  ListMap drop;
  TextMap home_files;
  TextMap with_key;
  std::vector<std::string> instructions;
  std::vector<std::string> setup;
  std::vector<std::string> inherited;         // within each folder above the project
  std::vector<std::string> project_settings;  // within the project
  std::vector<FieldRule> fields;
  std::vector<std::string> file_flags;
  std::vector<std::string> file_variables;
  std::vector<std::string> without;
  std::map<std::string, TextMap> moved_by;

  Origin origin;
};

// Adds what one file says: lists add up, and the rest replaces.
void extend_profile(AgentProfile& profile, const YamlNode& document);

}  // namespace corral::policy
