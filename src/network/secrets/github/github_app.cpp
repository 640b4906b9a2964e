#include "network/secrets/github/github_app.h"

#include <fmt/format.h>

#include <ctime>

#include "base/files.h"
#include "base/path.h"
#include "network/secrets/github/tokens.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxAppKeyBytes = 65536;
// GitHub allows ten minutes, and the two clocks may differ.
constexpr std::int64_t kAppJwtSecondsBefore = 60;
constexpr std::int64_t kAppJwtSecondsAfter = 480;

Json ask_as_app(const Broker& broker, const protocol::HttpsRequest& request,
                const policy::RepositoryName& name) {
  const protocol::HttpsAnswer answer = broker.request(request);
  Json body = Json::parse(answer.body).value_or(Json());
  if (answer.status == 200 || answer.status == 201) return body;
  if (answer.status == 404) {
    throw Error("it is not installed on " + name.text(),
                {{"fix", "install it there, from the App's settings"}});
  }
  throw Error(fmt::format("{} answered {}: {}", name.api_host(), answer.status,
                          body["message"].text().value_or("")),
              {{"fix", "check the App's id and key, and this machine's clock"}});
}

// GitHub refuses to mint more than the App has. A default gives way to that, and a setting does
// not.
Json permissions_to_mint(const policy::RepositoryGrant& grant, const Json& installed) {
  policy::Permissions wanted = grant.permissions;
  wanted["contents"] = {policy::Permission::Write, grant.origin};
  for (const char* name : {"metadata", "checks", "statuses"})
    wanted[name] = {policy::Permission::Read};
  Json minted = Json::object();
  for (const auto& [name, level] : wanted) {
    const std::string held = installed[name].text().value_or("");
    const policy::Permission most = held.empty()     ? policy::Permission::None
                                    : held == "read" ? policy::Permission::Read
                                                     : policy::Permission::Write;
    if (level.value > most && level.origin.layer != policy::Origin::Layer::Default) {
      throw Error(fmt::format("it lacks \"{}: {}\", which {} asks for", name,
                              policy::permission_name(level.value), level.origin.text()),
                  {{"fix", "add that permission in the App's settings"}});
    }
    const policy::Permission given = std::min(level.value, most);
    if (given != policy::Permission::None) minted.set(name, policy::permission_name(given));
  }
  return minted;
}

Token mint(const Broker& broker, const policy::RepositoryGrant& grant,
           const policy::TokenSource& app) {
  const policy::RepositoryName& name = grant.name;
  const std::string jwt = sign_as_app(broker, app);
  const Json installation = ask_as_app(
      broker, github_request("GET", name, "/repos/" + name.path + "/installation", jwt), name);
  const std::string route = fmt::format("/app/installations/{}/access_tokens",
                                        installation["id"].whole_number().value_or(0));
  protocol::HttpsRequest request = github_request("POST", name, route, jwt);
  request.body =
      Json::object({{"repositories", Json::array().push(name_of(name.path))},
                    {"permissions", permissions_to_mint(grant, installation["permissions"])}})
          .compact();
  const Json minted = ask_as_app(broker, request, name);
  Token token = parse_token(minted.compact(), std::chrono::system_clock::now());
  token.expires = parse_github_time(minted["expires_at"].text().value_or(""));
  return token;
}

}  // namespace

std::string sign_as_app(const Broker& broker, const policy::TokenSource& app) {
  const std::optional<std::string> key = read_file(app.key_file, kMaxAppKeyBytes);
  if (!key) throw_errno("read", app.key_file);
  const std::int64_t now = std::time(nullptr);
  return broker.sign_jwt(Json::object({{"iat", now - kAppJwtSecondsBefore},
                                       {"exp", now + kAppJwtSecondsAfter},
                                       {"iss", app.words.front()}}),
                         *key);
}

Token mint_app_token(const Broker& broker, const policy::RepositoryGrant& grant,
                     const policy::TokenSource& app) {
  try {
    return mint(broker, grant, app);
  } catch (const Error& error) {
    throw policy::error_at(app.origin, fmt::format("{}: {}", app.text(), error.what()),
                           error.fixes());
  }
}

}  // namespace corral::network
