#include "cli/token_findings.h"

#include <fmt/core.h>

#include "base/text.h"
#include "host/environment.h"
#include "host/find_places.h"
#include "network/secrets/github/github_app.h"
#include "network/secrets/github/tokens.h"
#include "run/prepare/policy_files.h"

namespace corral {
namespace {

constexpr std::chrono::days kLongestTokenLife(90);

Finding token_note(std::string cause, std::string detail, std::string fix) {
  return {"token",
          Finding::Status::Note,
          std::move(detail),
          std::move(cause),
          {{"fix", std::move(fix)}}};
}

std::vector<Finding> judge_token(const TokenFacts& facts, const std::string& which) {
  if (facts.rejected) {
    return {token_note("token-rejected", which + " has expired or been revoked", "replace it")};
  }
  std::vector<Finding> findings;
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

Finding examine_app(const Broker& broker, const TokenSource& app, const std::string& which) {
  const HttpsAnswer answer =
      broker.request(github_request("GET", app.pattern, "/app", sign_as_app(broker, app)));
  if (answer.status == 200) return {.check = "token", .detail = which + " is minted for an hour"};
  return token_note("token-rejected", fmt::format("{} is refused with {}", which, answer.status),
                    "check the App's id and key, and this machine's clock");
}

std::vector<Finding> examine_source(const TokenSource& source, const Places& places) {
  const Environment host = host_environment();
  const Broker broker(places, host);
  const std::string which = fmt::format("for {}, from {},", source.pattern.text(), source.text());
  try {
    if (source.kind == TokenSource::Kind::App) return {examine_app(broker, source, which)};
    const auto holding = read_supplied_token(source, host, places, WritablePaths({}, places));
    if (!holding) return {};
    const auto facts = ask_about_token(broker, source.pattern, holding->token.value);
    if (facts) return judge_token(*facts, which);
    return {{.check = "token", .detail = which + " is not GitHub's, so its scope is unknown"}};
  } catch (const Error& error) {
    return {{"token", Finding::Status::Note,
             fmt::format("{} is unchecked: {}", which, error.what()), "token-unchecked",
             error.fixes()}};
  }
}

}  // namespace

std::vector<Finding> examine_tokens() {
  std::vector<Finding> findings;
  try {
    const Places places = find_places();
    std::vector<TokenSource> sources = load_user_policy(places).github.tokens;
    sources.push_back({.pattern = {.path = "*"}});
    for (const TokenSource& source : sources) {
      std::ranges::move(examine_source(source, places), std::back_inserter(findings));
    }
  } catch (const Error& error) {
    findings.push_back({"token", Finding::Status::Note, fmt::format("unchecked: {}", error.what()),
                        "token-unchecked", error.fixes()});
  }
  return findings;
}

}  // namespace corral
