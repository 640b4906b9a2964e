#include "cli/token_findings.h"

#include <fmt/format.h>

#include "base/text.h"
#include "host/environment.h"
#include "host/find_locations.h"
#include "network/secrets/github/github_app.h"
#include "network/secrets/github/tokens.h"
#include "run/prepare/policy_files.h"

namespace corral::cli {
namespace {

constexpr std::chrono::days kLongestTokenLife(90);

host::Finding token_note(std::string cause, std::string detail, std::string fix) {
  return {"token",
          host::Finding::Status::Note,
          std::move(detail),
          std::move(cause),
          {{"fix", std::move(fix)}}};
}

std::vector<host::Finding> judge_token(const network::TokenFacts& facts, const std::string& which) {
  if (facts.rejected) {
    return {token_note("token-rejected", which + " has expired or been revoked", "replace it")};
  }
  std::vector<host::Finding> findings;
  if (facts.scopes && !facts.scopes->empty()) {
    findings.push_back(token_note(
        "token-wide",
        fmt::format("{} reaches every repository of the account, with the scopes {}", which,
                    join(*facts.scopes, ", ")),
        "use a GitHub App, or a fine-grained token for one repository, under github.tokens"));
  }
  const auto now = std::chrono::system_clock::now();
  const auto left = std::chrono::floor<std::chrono::days>(facts.expires.value_or(now) - now);
  const std::string life =
      facts.expires ? fmt::format("expires in {} days", left.count()) : "never expires";
  if (!facts.expires || left > kLongestTokenLife) {
    findings.push_back(token_note("token-old", which + " " + life,
                                  "replace it with one that expires within 90 days"));
  }
  if (findings.empty()) findings.push_back({.check = "token", .detail = which + " " + life});
  return findings;
}

host::Finding examine_app(const network::Broker& broker, const policy::TokenSource& app,
                          const std::string& which) {
  const protocol::HttpsAnswer answer = broker.request(
      network::github_request("GET", app.pattern, "/app", network::sign_as_app(broker, app)));
  if (answer.status == 200) return {.check = "token", .detail = which + " is minted for an hour"};
  return token_note("token-rejected", fmt::format("{} is refused with {}", which, answer.status),
                    "check the App's id and key, and this machine's clock");
}

std::vector<host::Finding> examine_source(const policy::TokenSource& source,
                                          const host::Locations& locations) {
  const host::Environment host = host::host_environment();
  const network::Broker broker(locations, host);
  const std::string which = fmt::format("for {}, from {},", source.pattern.text(), source.text());
  try {
    if (source.kind == policy::TokenSource::Kind::App) return {examine_app(broker, source, which)};
    const auto holding = network::read_supplied_token(source, host, locations,
                                                      network::WritablePaths({}, locations));
    if (!holding) return {};
    const auto facts = network::ask_about_token(broker, source.pattern, holding->token.value);
    if (facts) return judge_token(*facts, which);
    return {{.check = "token", .detail = which + " is not GitHub's, so its scope is unknown"}};
  } catch (const Error& error) {
    return {{"token", host::Finding::Status::Note,
             fmt::format("{} is unchecked: {}", which, error.what()), "token-unchecked",
             error.fixes()}};
  }
}

}  // namespace

std::vector<host::Finding> examine_tokens() {
  std::vector<host::Finding> findings;
  try {
    const host::Locations locations = host::find_locations();
    std::vector<policy::TokenSource> sources = run::load_user_policy(locations).github.tokens;
    sources.push_back({.pattern = {.path = "*"}});
    for (const policy::TokenSource& source : sources) {
      std::ranges::move(examine_source(source, locations), std::back_inserter(findings));
    }
  } catch (const Error& error) {
    findings.push_back({"token", host::Finding::Status::Note,
                        fmt::format("unchecked: {}", error.what()), "token-unchecked",
                        error.fixes()});
  }
  return findings;
}

}  // namespace corral::cli
