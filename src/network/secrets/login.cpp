#include "network/secrets/login.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "agent/endpoints/clouds.h"
#include "agent/login_file.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "network/secrets/broker.h"
#include "protocol/request_target.h"

namespace corral::network {
namespace {

// A sandbox can provoke a 401 at will, and each refresh rotates a token that others share.
constexpr std::chrono::seconds kEarlyRefreshPause(60);
constexpr int kMostLoginAttempts = 20;

Token token_of(const agent::LoginFile& login) {
  return {login.access_token(), login.expiry()};
}

bool is_about_to_expire(const Token& token) {
  return token.expires && *token.expires - kRenewAhead < std::chrono::system_clock::now();
}

protocol::wire::OwnReply oauth_error(std::uint16_t status, std::string_view code,
                                     const std::string& text) {
  return {0, status,
          Json::object({{"error", code}, {"error_description", "corral: " + text}}).compact(),
          text};
}

// A run's login. Workers share it, and it may outlive the run.
class LoginKeeper {
 public:
  LoginKeeper(host::LoginFacts spec, Broker broker, bool may_refresh, bool is_in_view)
      : plan_(std::move(spec)),
        profile_(plan_.profile->login.value()),
        broker_(std::move(broker)),
        may_refresh_(may_refresh),
        is_in_view_(is_in_view),
        is_own_(plan_.found == host::LoginFacts::Found::MadeInside),
        works_(plan_.found != host::LoginFacts::Found::None) {}

  [[nodiscard]] const std::string& agent() const { return plan_.profile->name; }
  [[nodiscard]] bool works() const { return works_; }
  [[nodiscard]] agent::LoginFile read() const {
    return agent::LoginFile::read(store(), profile_.fields);
  }
  [[nodiscard]] bool may_try_to_log_in() { return ++attempts_ <= kMostLoginAttempts; }

  [[nodiscard]] std::string how_to_change() const {
    return is_own_ ? "rm " + shell_quote(plan_.own.file) : "log in outside the sandbox";
  }

  Token renew(const Token& stale) {
    try {
      const std::lock_guard lock(mutex_);
      Token token = token_of(read());
      const bool is_stale =
          token.value == stale.value && std::chrono::steady_clock::now() >= next_early_refresh_;
      if (!token.value.empty() && (is_about_to_expire(token) || is_stale)) {
        if (token.value != ended_token_) refresh(token);
        token = token_of(read());
      }
      works_ = !token.value.empty() && token.value != ended_token_;
      if (!works_) throw Error("it has ended, so log in again");
      return token;
    } catch (const Error& error) {
      throw Error(fmt::format("cannot refresh the login of {}: {}", agent(), error.what()),
                  {{"to renew it", fmt::format("run {} once outside the sandbox", agent())}});
    }
  }

  // Passes on the agent's request for its first tokens, and keeps those.
  std::pair<protocol::wire::OwnReply, Token> log_in(const protocol::wire::OwnRequest& request) {
    const std::lock_guard lock(mutex_);
    if (works_) throw Error("it has just logged in");
    const char* type = request.is_form ? "application/x-www-form-urlencoded" : "application/json";
    const protocol::HttpsAnswer answer = broker_.request(
        {.url = profile_.token_url, .headers = {{"Content-Type", type}}, .body = request.body});
    if (answer.status / 100 == 4) {
      return {{0, static_cast<std::uint16_t>(answer.status), answer.body.substr(0, 4096)}, {}};
    }
    if (answer.status != 200) throw Error(fmt::format("the server answered {}", answer.status));
    const Json tokens = Json::parse(answer.body).value_or(Json());
    agent::LoginFile login(profile_.fields);
    login.take_tokens(tokens);
    login.set_replaced(agent::LoginFile::read(plan_.host, profile_.fields));
    make_folders(std::string(parent_of(plan_.own.file)));
    login.write(plan_.own);
    is_own_ = true;
    works_ = true;
    return {{0, 200, login.stand_in_answer(tokens).compact()}, token_of(login)};
  }

 private:
  [[nodiscard]] const host::LoginStore& store() const { return is_own_ ? plan_.own : plan_.host; }

  void refresh(const Token& token) {
    if (!may_refresh_) throw Error("network_deny covers " + profile_.token_url);
    Json job = Json::object({{"job", "refresh"},
                             {"stale", token.value},
                             {"client_id", profile_.client_id},
                             {"file", store().file},
                             {"keychain", store().keychain},
                             {"account", store().account},
                             {"locks", store().locks},
                             {"in_place", is_in_view_ && !is_own_}});
    policy::LoginFields::for_each(
        [&](std::string_view name, auto member) { job.set(name, profile_.fields.*member); });
    if (broker_.run(std::move(job), profile_.token_url)["ended"].is_true())
      ended_token_ = token.value;
    if (!is_about_to_expire(token))
      next_early_refresh_ = std::chrono::steady_clock::now() + kEarlyRefreshPause;
  }

  host::LoginFacts plan_;
  const policy::LoginProfile& profile_;
  Broker broker_;
  bool may_refresh_;
  bool is_in_view_;
  std::atomic<bool> is_own_;
  std::atomic<bool> works_;
  int attempts_ = 0;

  std::mutex mutex_;
  std::string ended_token_;
  std::chrono::steady_clock::time_point next_early_refresh_;
};

using Keeper = std::shared_ptr<LoginKeeper>;

// The agent does this after a 401. Its placeholders stay as they are.
void answer_refresh(const Keeper& keeper, Vault& vault, const Vault::Reply& reply) {
  vault.fetch(
      agent::access_placeholder(), [keeper, reply](const protocol::wire::SecretValue& /*renewed*/) {
        reply(keeper->works()
                  ? protocol::wire::OwnReply{0, 200, keeper->read().stand_in_answer({}).compact()}
                  : oauth_error(400, "invalid_grant", "the login has ended; log in again"));
      });
}

// With a credential in hand, a login to another account would be a way to send data to a stranger.
std::string why_no_login(const Keeper& keeper, const policy::AgentProfile& profile,
                         const Vault& vault) {
  if (keeper->works()) {
    return fmt::format("{} is logged in already; to change that: {}", keeper->agent(),
                       keeper->how_to_change());
  }
  for (const policy::AgentKey& key : profile.keys) {
    if (vault.holds(policy::placeholder_for(key.name))) {
      return fmt::format("this run has {}; to log in instead, start corral without it", key.name);
    }
  }
  return keeper->may_try_to_log_in() ? "" : "this run has tried to log in too often";
}

void answer_login(const Keeper& keeper, Vault& vault, const protocol::wire::OwnRequest& request,
                  const Vault::Reply& reply) {
  const bool started = vault.run_aside([keeper, &vault, request, reply]() -> EventLoop::Handler {
    try {
      return [&vault, reply, result = keeper->log_in(request)] {
        if (!result.second.value.empty()) vault.put(agent::access_placeholder(), result.second);
        reply(result.first);
      };
    } catch (const Error& error) {
      return [reply, answer = oauth_error(502, "server_error", error.what())] { reply(answer); };
    }
  });
  if (!started) reply(oauth_error(502, "server_error", "no thread can be started"));
}

OwnUrl own_url(const std::string& url, const policy::Origin& origin, OwnUrl::Serve serve) {
  const protocol::RequestTarget target =
      protocol::RequestTarget::parse(url).value_or(protocol::RequestTarget{});
  return {
      policy::parse_network_rule(target.authority.value_or(protocol::HostPort{}).text(), origin),
      target.path, std::move(serve)};
}

// Google's libraries trade the stand-in login for a token, and get the placeholder.
void answer_google_refresh(const policy::AgentProfile& agent, Vault& vault) {
  if (!agent.endpoints.home_files.contains(std::string(agent::kGoogleStandInFile))) return;
  const auto serve = [](const protocol::wire::OwnRequest& request, const Vault::Reply& reply) {
    const std::string placeholder = policy::placeholder_for(agent::kGoogleSecret);
    if (request.body.find(placeholder) == std::string::npos) {
      return reply(oauth_error(403, "access_denied", "this run has a Google login already"));
    }
    const Json answer = Json::object(
        {{"access_token", placeholder}, {"token_type", "Bearer"}, {"expires_in", 3600}});
    reply({0, 200, answer.compact()});
  };
  vault.answer_for(own_url(std::string(agent::kGoogleTokenUrl), agent.origin, serve));
}

}  // namespace

void hold_login(const VaultOrder& order, const host::Environment& host, Vault& vault) {
  const plan::NetworkSpec& spec = order.spec;
  if (spec.agent) answer_google_refresh(*spec.agent, vault);
  if (!spec.login) return;
  const host::LoginFacts& login = *spec.login;
  const policy::AgentProfile& agent = *login.profile;
  const policy::LoginProfile& profile = agent.login.value();
  OwnUrl endpoint = own_url(profile.token_url, agent.origin, nullptr);
  const bool denied = std::ranges::any_of(spec.rules.deny, [&](const policy::NetworkRule& rule) {
    return rule.matches(endpoint.host.name, endpoint.host.ports.front());
  });
  const auto keeper = std::make_shared<LoginKeeper>(login, Broker(order.locations, host), !denied,
                                                    order.is_login_in_view);

  const std::vector<policy::NetworkRule>& own_hosts = agent.endpoints.login_hosts;
  Holding holding{.placeholder = agent::access_placeholder(),
                  .hosts = own_hosts.empty() ? agent.api_hosts : own_hosts,
                  .token = keeper->works() ? token_of(keeper->read()) : Token{},
                  .renew = [keeper](const Token& stale) { return keeper->renew(stale); },
                  .plain_http = agent.endpoints.plain_http.contains(agent::access_placeholder())};
  if (login.by_variable) holding.variables = {profile.variable};
  vault.add(std::move(holding));

  endpoint.serve = [keeper, &agent, &vault](const protocol::wire::OwnRequest& request,
                                            const Vault::Reply& reply) {
    if (request.body.find(agent::refresh_placeholder()) != std::string::npos) {
      return answer_refresh(keeper, vault, reply);
    }
    const std::string refusal = why_no_login(keeper, agent, vault);
    if (!refusal.empty()) return reply(oauth_error(403, "access_denied", refusal));
    answer_login(keeper, vault, request, reply);
  };
  vault.answer_for(std::move(endpoint));
  for (const std::string& url : profile.refused_urls) {
    vault.answer_for(own_url(
        url, agent.origin, [](const protocol::wire::OwnRequest&, const Vault::Reply& reply) {
          reply(oauth_error(403, "access_denied",
                            "this would put a key in the sandbox; make it outside"));
        }));
  }
}

}  // namespace corral::network
