#include "network/secrets/github/tokens.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/utc_time.h"

namespace corral::network {

std::optional<Holding> read_supplied_token(const policy::TokenSource& source,
                                           const host::Environment& host,
                                           const host::Locations& locations,
                                           const WritablePaths& writable) {
  const bool is_login = source.kind == policy::TokenSource::Kind::Login;
  policy::Secret secret{
      .name = "for " + source.pattern.text(), .words = source.words, .origin = source.origin};
  if (source.kind == policy::TokenSource::Kind::Command)
    secret.source = policy::Secret::Source::Command;
  if (is_login) secret.words = {"GH_TOKEN"};
  const auto variable = host.find("GH_TOKEN");
  const bool asks_gh = is_login && (variable == host.end() || trim(variable->second).empty());
  if (asks_gh) {
    secret.source = policy::Secret::Source::Command;
    secret.words = {"gh", "auth", "token", "--hostname", "github.com"};
  }
  try {
    const SecretSource reader(secret, host, locations, writable);
    Holding holding{.token = reader.read(!is_login)};
    if (secret.source == policy::Secret::Source::Command) {
      holding.renew = [reader](const Token& /*stale*/) { return reader.read(false); };
      holding.abandon = [reader] { reader.abandon(); };
    }
    return holding;
  } catch (const Error&) {
    if (asks_gh) return std::nullopt;
    throw;
  }
}

protocol::HttpsRequest github_request(std::string method, const policy::RepositoryName& repository,
                                      const std::string& route, const std::string& token) {
  return {std::move(method),
          repository.api_url() + route,
          {{"Authorization", "Bearer " + token},
           {"Accept", "application/vnd.github+json"},
           {"Content-Type", "application/json"}}};
}

std::optional<TokenFacts> ask_about_token(const Broker& broker,
                                          const policy::RepositoryName& repository,
                                          const std::string& token) {
  const bool has_github_prefix =
      token.starts_with("github_pat_") || (token.starts_with("gh") && token.find('_') == 3);
  if (repository.api_host() == repository.host && !has_github_prefix) return std::nullopt;
  // This route does not count against the rate limit.
  const protocol::HttpsAnswer answer =
      broker.request(github_request("GET", repository, "/rate_limit", token));
  TokenFacts facts{.rejected = answer.status == 401};
  if (answer.status >= 500) throw Error(fmt::format("its API answered {}", answer.status));
  for (const auto& [name, value] : answer.headers) {
    if (name == "github-authentication-token-expiration") facts.expires = parse_github_time(value);
    if (name != "x-oauth-scopes") continue;
    std::vector<std::string>& scopes = facts.scopes.emplace();
    for (const std::string_view scope : split(value, ',')) scopes.emplace_back(trim(scope));
  }
  return facts;
}

std::optional<std::chrono::system_clock::time_point> parse_github_time(std::string text) {
  constexpr std::chrono::sys_seconds kFarFuture(std::chrono::seconds(1LL << 32));
  std::ranges::replace(text, ' ', 'T');
  const std::optional<UtcTime> utc = parse_utc(text);
  if (!utc) return std::nullopt;
  return std::clamp(utc->time, {}, kFarFuture);
}

}  // namespace corral::network
