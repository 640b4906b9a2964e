#include "policy/repository.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/git_names.h"
#include "base/letters.h"
#include "base/text.h"
#include "policy/network.h"
#include "policy/suggest.h"

namespace corral::policy {
namespace {

constexpr std::size_t kLongestOwner = 39;
constexpr std::size_t kLongestRepositoryName = 100;
constexpr std::size_t kLongestRepositoryPath = 255;

Error bad_repository(const Origin& origin, std::string_view fault) {
  return error_at(origin, fault,
                  {{"for GitHub", "acme/shop"}, {"or a URL", "https://git.example.com/acme/shop"}});
}

struct UrlParts {
  std::string_view host = "github.com";
  std::string_view port;  // for HTTPS
  std::string_view path;
};

UrlParts split_repository_url(std::string_view text, const Origin& origin) {
  std::string scheme;
  if (const std::size_t end = text.find("://"); end != std::string_view::npos) {
    scheme = lowercase(text.substr(0, end));
    text.remove_prefix(end + 3);
    if (scheme != "https" && scheme != "ssh" && scheme != "git+ssh") {
      throw bad_repository(origin, "a repository's URL must be an https or SSH one");
    }
  }
  const std::size_t at = text.rfind('@');
  if (at != std::string_view::npos) {
    const std::string_view user = text.substr(0, at);
    if (!is_word_with(user, "._-") || user.size() > kLongestOwner) {
      throw error_at(origin, "the repository's URL holds a password or a token",
                     {{"fix", "take it out, and give the token under github.tokens"}});
    }
    text.remove_prefix(at + 1);
  }
  const std::string_view first = text.substr(0, text.find('/'));
  const std::size_t colon = first.find(':');
  if (scheme.empty() && first.find_first_of(".:") == std::string_view::npos &&
      at == std::string_view::npos) {
    return {.path = text};
  }
  const std::string_view port = colon == std::string_view::npos ? "" : first.substr(colon + 1);
  const bool is_port = !port.empty() && port.find_first_not_of("0123456789") == std::string::npos;
  if (scheme.empty() && colon != std::string_view::npos &&
      (at != std::string_view::npos || !is_port)) {
    return {first.substr(0, colon), "", text.substr(colon + 1)};  // as scp writes it
  }
  return {first.substr(0, colon), scheme.ends_with("ssh") ? "" : port, text.substr(first.size())};
}

RepositoryName read_repository(std::string_view text, const Origin& origin,
                               std::string_view signs) {
  UrlParts parts = split_repository_url(trim(text), origin);
  RepositoryName name{lowercase(parts.host)};
  if (!is_word_with(name.host, ".-") || name.host.starts_with('-') || name.host.ends_with('.')) {
    throw bad_repository(origin, in_quotes(parts.host) + " is not the name of a host");
  }
  if (name.host == "www.github.com" || name.host == "ssh.github.com") name.host = "github.com";
  if (name.host == "127.0.0.1") name.host = "localhost";
  if (!parts.port.empty()) name.port = parse_port(parts.port, origin);
  if (parts.path.starts_with('/') && parts.path != trim(text)) parts.path.remove_prefix(1);
  if (parts.path.ends_with('/')) parts.path.remove_suffix(1);
  if (parts.path.ends_with(".git")) parts.path.remove_suffix(4);
  name.path = parts.path;

  const std::vector<std::string_view> levels = split(name.path, '/');
  const auto is_level = [&](std::string_view level) {
    return is_word_with(level, signs) && level != "." && level != ".." &&
           level.size() <= kLongestRepositoryName;
  };
  if (std::ssize(levels) != std::ranges::count(name.path, '/') + 1 || name.path.starts_with('-') ||
      name.path.size() > kLongestRepositoryPath || !std::ranges::all_of(levels, is_level)) {
    throw bad_repository(origin, in_quotes(name.path) + " is not the name of a repository");
  }
  return name;
}

}  // namespace

std::string RepositoryName::authority() const {
  return port == kHttpsPort ? host : fmt::format("{}:{}", host, port);
}

std::string RepositoryName::text() const {
  if (authority() == "github.com") return path;
  const bool looks_like_host = authority().find_first_of(".:") != std::string::npos;
  return fmt::format("{}{}/{}", looks_like_host ? "" : "https://", authority(), path);
}

std::string RepositoryName::url() const {
  return fmt::format("https://{}/{}.git", authority(), path);
}

std::string RepositoryName::api_host() const {
  return is_on_github_com() || host.ends_with(".ghe.com") ? "api." + host : host;
}

std::string RepositoryName::api_url() const {
  return fmt::format(fmt::runtime(api_host() == host ? "https://{}/api/v3" : "https://api.{}"),
                     authority());
}

RepositoryName parse_repository(std::string_view text, const Origin& origin) {
  RepositoryName name = read_repository(text, origin, "._-");
  const std::vector<std::string_view> levels = split(name.path, '/');
  if (name.is_on_github_com() &&
      (levels.size() != 2 || levels[0].size() > kLongestOwner || !is_word_with(levels[0], "_-"))) {
    throw bad_repository(origin, in_quotes(name.path) + " is not a GitHub OWNER/NAME");
  }
  return name;
}

RepositoryName parse_repository_pattern(std::string_view text, const Origin& origin) {
  RepositoryName pattern = read_repository(text, origin, "._-*?");
  if (pattern.is_on_github_com() && pattern.path.find_first_of("/*") == std::string::npos) {
    throw error_at(origin, in_quotes(text) + " names no repository",
                   {{"for all of an owner's", fmt::format("\"{}/*\"", pattern.path)}});
  }
  return pattern;
}

void check_branch_pattern(std::string_view pattern, const Origin& origin) {
  std::string example(pattern);
  std::ranges::replace_if(
      example, [](char letter) { return letter == '*' || letter == '?'; }, 'x');
  if (is_branch_name(example) && printable(pattern) == pattern) return;
  throw error_at(origin, in_quotes(pattern) + " is not the name of a branch",
                 {{"for example", "--branch fix-cart"}, {"or a glob", "--branch 'agent/*'"}});
}

std::string TokenSource::text() const {
  switch (kind) {
    case Kind::Variable:
      return "$" + words.front();
    case Kind::Command:
      return "the command " + words.front();
    case Kind::App:
      return "the GitHub App " + words.front();
    default:
      return "$GH_TOKEN or gh's login";
  }
}

Permissions default_permissions() {
  return {{"pull_requests", {Permission::Write}},
          {"issues", {Permission::Read}},
          {"actions", {Permission::Read}},
          {"secrets", {Permission::None}},
          {"workflows", {Permission::None}}};
}

std::string_view permission_name(Permission permission) {
  constexpr std::array<std::string_view, 3> kNames = {"none", "read", "write"};
  return kNames.at(static_cast<std::size_t>(permission));
}

}  // namespace corral::policy
