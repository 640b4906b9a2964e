#include "network/secrets/github/access.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/report.h"
#include "base/test_switches.h"
#include "network/secrets/github/github_app.h"
#include "network/secrets/github/tokens.h"
#include "network/trust_store.h"

namespace corral::network {
namespace {

// No secret can have this name.
std::string repository_placeholder() {
  return policy::placeholder_for("repository+token");
}

void warn_of_workflow_scope(const Broker& broker, const policy::RepositoryGrant& grant,
                            const Token& token) {
  if (grant.permissions.at("workflows").value == policy::Permission::Write) return;
  try {
    const TokenFacts facts =
        ask_about_token(broker, grant.name, token.value).value_or(TokenFacts{});
    if (facts.rejected) report(grant.name.host + " rejects the token");
    if (!facts.scopes || std::ranges::count(*facts.scopes, "workflow") == 0) return;
    report(
        Error("warning: the token has the workflow scope, and a workflow that the command pushes "
              "runs with the repository's secrets",
              {{"use a GitHub App or a narrower token", "github: {tokens: ...}"},
               {"or allow it", "github: {permissions: {workflows: write}}"}}));
  } catch (const Error& error) {
    report(fmt::format("cannot learn whether the token may push workflows: {}", error.what()));
  }
}

std::optional<Holding> fetch_token(const policy::RepositoryGrant& grant,
                                   const policy::TokenSource& source, const WritablePaths& writable,
                                   const VaultOrder& order) {
  const host::Locations& locations = order.locations;
  const host::Environment& host = order.host;
  const Broker broker(locations, without_writable_roots(host, writable));
  if (source.kind == policy::TokenSource::Kind::App) {
    if (const std::string link = writable.doubtful_link(source.key_file); !link.empty()) {
      throw policy::error_at(source.origin, link + " is a link that a sandbox could have written",
                             {{"fix", "name the key's file itself"}});
    }
    const auto mint = [=](const Token& /*stale*/) { return mint_app_token(broker, grant, source); };
    return Holding{.token = mint({}), .renew = mint};
  }
  std::optional<Holding> holding = read_supplied_token(source, host, locations, writable);
  if (holding) {
    warn_of_workflow_scope(broker, grant, holding->token);
  } else {
    report(Error("there is no token for github.com, so only a public repository can be read",
                 {{"log in", "gh auth login"}, {"or set one", "export GH_TOKEN=..."}}));
  }
  return holding;
}

// One fetch serves the clone and the run, unless the clone's own policy changes the permissions.
std::optional<Holding> token_in_force(const policy::RepositoryGrant& grant,
                                      const policy::TokenSource& source, const VaultOrder& order) {
  const WritablePaths writable(order.spec, order.locations);
  static std::optional<policy::Permissions> fetched_for;
  static std::optional<Holding> fetched;
  const auto is_same = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.value == other.second.value;
  };
  if (fetched_for && std::ranges::equal(*fetched_for, grant.permissions, is_same)) return fetched;
  if (!fetched_for || source.kind == policy::TokenSource::Kind::App) {
    fetched = fetch_token(grant, source, writable, order);
  } else if (fetched && fetched_for->at("workflows").value == policy::Permission::Write) {
    const Broker broker(order.locations, without_writable_roots(order.host, writable));
    warn_of_workflow_scope(broker, grant, fetched->token);
  }
  fetched_for = grant.permissions;
  return fetched;
}

}  // namespace

std::optional<Holding> repository_token(const VaultOrder& order) {
  const plan::NetworkSpec& spec = order.spec;
  if (!spec.repository || !spec.repository->token) return std::nullopt;
  const policy::RepositoryGrant& grant = *spec.repository;
  std::optional<Holding> holding = token_in_force(grant, *spec.repository->token, order);
  if (!holding) return holding;
  holding->placeholder = repository_placeholder();
  holding->variables = {grant.name.api_host() == grant.name.host ? "GH_ENTERPRISE_TOKEN"
                                                                 : "GH_TOKEN"};
  std::ranges::copy_if(spec.rules.allow, std::back_inserter(holding->hosts),
                       [](const policy::NetworkRule& rule) { return !rule.repository.empty(); });
  return holding;
}

std::vector<protocol::wire::RepositoryScope> scopes_for(
    const std::optional<policy::RepositoryGrant>& grant, const protocol::HostPort& target,
    const std::vector<std::string>& placeholders) {
  if (!grant || target.port != grant->name.port || is_dropped("repository")) return {};
  const policy::RepositoryName& name = grant->name;
  protocol::wire::RepositoryScope scope{.path = name.path,
                                        .ignores_case = name.api_host() != name.host,
                                        .serves_git = target.host == name.host,
                                        .serves_api = target.host == name.api_host(),
                                        .branches = grant->branches};
  if (!scope.serves_git && !scope.serves_api) return {};
  for (const auto& [permission, level] : grant->permissions) {
    if (level.value >= policy::Permission::Read) scope.grants.push_back(permission + ": read");
    if (level.value == policy::Permission::Write) scope.grants.push_back(permission + ": write");
  }
  if (grant->token && std::ranges::count(placeholders, repository_placeholder()) > 0) {
    scope.placeholder = repository_placeholder();
    scope.user = grant->token->user;
  }
  return {scope};
}

}  // namespace corral::network
