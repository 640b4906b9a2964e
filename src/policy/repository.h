#pragma once

// --repo, --branch and `github`: one repository, and what a run may do to it.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/origin.h"

namespace corral::policy {

struct RepositoryName {
  static constexpr std::uint16_t kHttpsPort = 443;

  std::string host = "github.com";  // lower case
  std::uint16_t port = kHttpsPort;
  std::string path;  // "acme/shop", without ".git"

  [[nodiscard]] bool is_on_github_com() const { return host == "github.com"; }
  [[nodiscard]] std::string authority() const;  // with the port, unless it is 443
  [[nodiscard]] std::string text() const;       // as --repo takes it
  [[nodiscard]] std::string url() const;
  [[nodiscard]] std::string api_host() const;  // `host` itself for GitHub Enterprise Server
  [[nodiscard]] std::string api_url() const;
};

// Reads OWNER/NAME, HOST/PATH, and https and SSH-style URLs. No error repeats a password.
RepositoryName parse_repository(std::string_view text, const Origin& origin);

// The same, with globs in the path.
RepositoryName parse_repository_pattern(std::string_view text, const Origin& origin);

// Throws unless it is a branch's name, or a glob of such names.
void check_branch_pattern(std::string_view pattern, const Origin& origin);

struct TokenSource {
  enum class Kind { Variable, Command, App, Login };  // Login: $GH_TOKEN, else gh's, else none

  RepositoryName pattern;
  Kind kind = Kind::Login;
  std::vector<std::string> words;  // the variable's name, the command, or the App's id
  std::string key_file;            // the App's
  std::string user = "x-access-token";
  Origin origin;

  [[nodiscard]] std::string text() const;
};

enum class Permission { None, Read, Write };
using Permissions = std::map<std::string, Setting<Permission>>;

Permissions default_permissions();
std::string_view permission_name(Permission permission);

struct GithubSettings {
  std::optional<Setting<RepositoryName>> repository;
  std::vector<Setting<std::string>> branches;
  Permissions permissions;  // only those that are written
  std::vector<TokenSource> tokens;
};

struct RepositoryGrant {
  RepositoryName name;
  Origin origin;
  std::vector<std::string> branches;
  Permissions permissions;
  std::optional<TokenSource> token;
  std::string other_url;  // a checkout's own spelling of it
  bool has_lfs = false;   // git-lfs is on PATH
};

}  // namespace corral::policy
