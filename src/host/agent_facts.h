#pragma once

// What the host has of an agent's. None of it is a credential.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace corral::policy {
struct AgentProfile;
}  // namespace corral::policy

namespace corral::host {

// Where an OAuth login is kept. Paths are absolute.
struct LoginStore {
  std::string file;
  std::string keychain;  // the item that comes before the file, on a Mac
  std::string account;   // of that item
  std::vector<std::string> locks;
};

struct LoginFacts {
  enum class Found { None, OnHost, MadeInside };

  std::shared_ptr<const policy::AgentProfile> profile;
  LoginStore host;
  LoginStore own;  // corral's, for a login that is made inside
  Found found = Found::None;
  bool by_variable = false;  // the stand-in file has no place inside
};

struct CarriedFile {
  std::optional<std::string> text;  // nothing: an earlier copy is to go
  std::string source;               // empty if nothing in it is the user's
  std::size_t masked = 0;           // how many credentials were taken out
};

struct AgentFacts {
  std::map<std::string, CarriedFile> files;   // by their place in the home
  std::map<std::string, std::string> masked;  // what is shown in place of a host's file
  std::vector<std::string> arguments;         // the command, if it had to change
  std::string launcher;                       // a script for starting the agent from inside
  std::vector<std::string> warnings;
  std::optional<LoginFacts> login;
  std::string stand_in;  // the login's file, with placeholders for its tokens
};

}  // namespace corral::host
