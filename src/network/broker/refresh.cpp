#include "network/broker/refresh.h"

#include <fmt/format.h>
#include <unistd.h>

#include "agent/json_fields.h"
#include "agent/login_file.h"
#include "base/error.h"
#include "base/shortage.h"
#include "network/broker/login_lock.h"

namespace corral::network {
namespace {

host::LoginStore store_in(const Json& job) {
  host::LoginStore store{agent::text_at(job, "file"), agent::text_at(job, "keychain"),
                         agent::text_at(job, "account")};
  for (const Json& lock : job["locks"].items()) store.locks.push_back(lock.text().value_or(""));
  return store;
}

protocol::HttpsAnswer ask_for_tokens(const Json& job, const agent::LoginFile& login,
                                     const HttpsRoute& route) {
  const Json body = Json::object({{"grant_type", "refresh_token"},
                                  {"refresh_token", login.refresh_token()},
                                  {"client_id", job["client_id"]}});
  return exchange_over_tls({.url = agent::text_at(job, "url"),
                            .headers = {{"Content-Type", "application/json"}},
                            .body = body.compact()},
                           route);
}

// RFC 6749's codes that fault the request or the client, and say nothing against the login. Any
// other refusal ends it, as not every server says invalid_grant.
std::string fault_of_request(const protocol::HttpsAnswer& answer) {
  const std::string code = agent::text_at(Json::parse(answer.body).value_or(Json()), "error");
  for (const char* known : {"invalid_request", "invalid_client", "unauthorized_client",
                            "unsupported_grant_type", "invalid_scope"}) {
    if (code == known) return known;
  }
  return {};
}

// Once the server has answered, the stored refresh token is spent, and a failure would end the
// login.
template <typename Step>
auto wait_out_shortage(const Step& step) {
  constexpr int kMostTries = 20;
  for (int tries = 1;; ++tries) {
    try {
      return step();
    } catch (const SystemError& error) {
      if (!is_shortage(error.code()) || tries == kMostTries) throw;
      usleep(100'000);
    }
  }
}

}  // namespace

Json refresh_login(const Json& job, const HttpsRoute& route) {
  const host::LoginStore store = store_in(job);
  policy::LoginFields fields;
  policy::LoginFields::for_each(
      [&](std::string_view name, auto member) { fields.*member = agent::text_at(job, name); });
  const LoginLock lock(store);
  const agent::LoginFile before = agent::LoginFile::read(store, fields);
  if (before.access_token() != agent::text_at(job, "stale")) return Json::object();
  if (before.refresh_token().empty()) return Json::object({{"ended", true}});
  if (store.keychain.empty() && access(store.file.c_str(), W_OK) < 0) {
    throw_errno("store a new token in", store.file);
  }
  before.require_room(store);
  const protocol::HttpsAnswer answer = ask_for_tokens(job, before, route);

  // An agent that takes no lock may have refreshed, logged in or logged out in the meantime.
  agent::LoginFile after = wait_out_shortage([&] { return agent::LoginFile::read(store, fields); });
  if (after.refresh_token() != before.refresh_token()) return Json::object();
  if (answer.status == 400 || answer.status == 401) {
    const std::string fault = fault_of_request(answer);
    if (!fault.empty()) throw Error("the server answered " + fault);
    return Json::object({{"ended", true}});
  }
  if (answer.status != 200) throw Error(fmt::format("the server answered {}", answer.status));
  after.take_tokens(Json::parse(answer.body).value_or(Json()));
  wait_out_shortage([&] { after.write(store, job["in_place"].is_true()); });
  return Json::object();
}

}  // namespace corral::network
