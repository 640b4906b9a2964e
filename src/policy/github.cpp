#include "policy/github.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/test_switches.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::policy {
namespace {

Permissions permissions_in_force(const GithubSettings& github) {
  Permissions permissions = github.permissions;
  permissions.merge(default_permissions());
  return permissions;
}

// The name itself wins over a glob, a longer glob over a shorter, and then the later one.
std::optional<TokenSource> token_for(const RepositoryName& name,
                                     const std::vector<TokenSource>& sources) {
  const auto weight = [](const TokenSource& source) {
    return std::pair(!is_glob(source.pattern.path), source.pattern.path.size());
  };
  std::optional<TokenSource> best;
  for (const TokenSource& source : sources) {
    if (source.pattern.authority() == name.authority() &&
        matches_name(lowercase(source.pattern.path), lowercase(name.path)) &&
        (!best || weight(source) >= weight(*best))) {
      best = source;
    }
  }
  if (!best && name.authority() == "github.com") best = TokenSource{.pattern = name};
  return best;
}

void refuse_rivals(const Policy& policy, const RepositoryGrant& grant, const std::string& host) {
  const auto covers = [&](const NetworkRule& rule) { return rule.matches(host, grant.name.port); };
  const std::string& flag = grant.origin.source;
  for (const NetworkRule& denial : policy.network.deny) {
    if (!covers(denial)) continue;
    throw error_at(denial.origin, fmt::format("network_deny covers {}, which {} needs", host, flag),
                   {{"fix", "remove that rule"}});
  }
  for (const Secret& secret : policy.secrets) {
    if (std::ranges::none_of(secret.hosts, covers)) continue;
    throw error_at(secret.origin,
                   fmt::format("secret {} goes to {}, where {} could not limit it to {}",
                               secret.name, host, flag, grant.name.path),
                   {{"fix", "leave that secret out, and give the token under github.tokens"}});
  }
}

void allow_repository_host(Policy& policy, const RepositoryGrant& grant, const std::string& host) {
  refuse_rivals(policy, grant, host);
  NetworkRule rule = parse_network_rule(fmt::format("{}:{}", host, grant.name.port), grant.origin);
  if (!is_dropped("repository")) rule.repository = grant.name.path;
  // A company's own server is usually on its own network.
  rule.allow_private = rule.kind == NetworkRule::Kind::Name && !grant.name.is_on_github_com();
  rule.private_ranges_only = rule.allow_private;
  policy.network.allow.push_back(std::move(rule));
}

// github.com keeps large files and logs on other hosts, behind signed links. No token goes there.
void allow_github_storage(Policy& policy, const RepositoryGrant& grant) {
  const auto allow = [&](std::string_view host, std::string method, std::string path) {
    NetworkRule rule = parse_network_rule(fmt::format("{}:443", host), grant.origin);
    rule.methods = {std::move(method)};
    rule.paths = {std::move(path)};
    policy.network.allow.push_back(std::move(rule));
  };
  allow("github-cloud.githubusercontent.com", "GET", "/alambic/media/**");
  allow("github-cloud.s3.amazonaws.com", "PUT", "/alambic/media/**");
  allow("lfs.github.com", "POST", "/*/*/objects/*/verify");
  if (grant.permissions.at("actions").value != Permission::None) {
    allow("results-receiver.actions.githubusercontent.com", "GET", "/**");
  }
}

}  // namespace

void merge_github(Layer& all, const Layer& later) {
  GithubSettings& github = all.github;
  const GithubSettings& more = later.github;
  if (more.repository) github.repository = more.repository;
  github.branches.insert(github.branches.end(), more.branches.begin(), more.branches.end());
  github.tokens.insert(github.tokens.end(), more.tokens.begin(), more.tokens.end());
  for (const auto& [name, level] : more.permissions) github.permissions[name] = level;
}

void find_github_widenings(OverlayComparison& comparison) {
  for (const auto& [name, level] : comparison.layer.github.permissions) {
    if (level.value <= permissions_in_force(comparison.below.github).at(name).value) continue;
    comparison.add(fmt::format("grants \"{}: {}\" on GitHub", name, permission_name(level.value)),
                   level.origin);
  }
}

void withhold_token_variables(Policy& policy) {
  for (const TokenSource& source : policy.github.tokens) {
    if (source.kind == TokenSource::Kind::Variable) {
      policy.env.withheld.push_back({source.words.front(), source.origin});
    }
  }
}

void grant_repository(Policy& policy, const Setting<RepositoryName>& repository) {
  const RepositoryName& name = repository.value;
  const std::string& flag = repository.origin.source;
  if (policy.isolation.value == Isolation::Strict) {
    throw error_at(
        policy.isolation.origin,
        fmt::format("\"isolation: strict\" allows no network, but {} needs {}", flag, name.host),
        {{"in " + policy.isolation.origin.source, "isolation: standard"}});
  }
  if (policy.network.closed && policy.network.closed->layer == Origin::Layer::Flag) {
    throw Error(fmt::format("--offline allows no network, but {} needs {}", flag, name.host),
                {{"fix", "leave one of them out"}});
  }
  RepositoryGrant grant{.name = name,
                        .origin = repository.origin,
                        .permissions = permissions_in_force(policy.github),
                        .token = token_for(name, policy.github.tokens)};
  for (const Setting<std::string>& branch : policy.github.branches) {
    grant.branches.push_back(branch.value);
  }
  policy.network.closed.reset();
  allow_repository_host(policy, grant, name.host);
  if (name.api_host() != name.host) allow_repository_host(policy, grant, name.api_host());
  if (name.is_on_github_com()) allow_github_storage(policy, grant);
  policy.repository = std::move(grant);
}

}  // namespace corral::policy
