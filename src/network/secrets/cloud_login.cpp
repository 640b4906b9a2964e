#include "network/secrets/cloud_login.h"

#include <fmt/format.h>

#include <ctime>

#include "agent/endpoints/clouds.h"
#include "agent/json_fields.h"
#include "protocol/encoding.h"

namespace corral::network {
namespace {

constexpr std::time_t kAssertionSeconds = 3600;

std::string grant_with(std::string_view type, const Json& login,
                       std::initializer_list<std::string_view> names) {
  std::string form = "grant_type=" + protocol::percent_encode(type);
  for (const std::string_view name : names) {
    form += fmt::format("&{}={}", name, protocol::percent_encode(agent::text_at(login, name)));
  }
  return form;
}

std::string google_grant(const Broker& broker, const Json& login) {
  if (agent::text_at(login, "type") != "service_account") {
    return grant_with("refresh_token", login, {"client_id", "client_secret", "refresh_token"});
  }
  const std::time_t now = std::time(nullptr);
  const Json claims = Json::object({{"iss", agent::text_at(login, "client_email")},
                                    {"scope", "https://www.googleapis.com/auth/cloud-platform"},
                                    {"aud", agent::kGoogleTokenUrl},
                                    {"iat", now},
                                    {"exp", now + kAssertionSeconds}});
  const std::string assertion = broker.sign_jwt(claims, agent::text_at(login, "private_key"));
  return grant_with("urn:ietf:params:oauth:grant-type:jwt-bearer",
                    Json::object({{"assertion", assertion}}), {"assertion"});
}

}  // namespace

std::string_view token_host_of(policy::Secret::Form form) {
  if (form == policy::Secret::Form::GoogleLogin) return "oauth2.googleapis.com";
  return form == policy::Secret::Form::AzureLogin ? "login.microsoftonline.com" : "";
}

void refuse_denied_token_host(const policy::Secret& secret, const policy::NetworkPolicy& rules) {
  const std::string_view host = token_host_of(secret.form);
  for (const policy::NetworkRule& rule : rules.deny) {
    if (host.empty() || !rule.matches(host, 443)) continue;
    throw policy::error_at(
        rule.origin,
        fmt::format("network_deny covers {}, but secret {} needs it", host, secret.name),
        {{"fix", "remove that rule"}});
  }
}

std::string trade_cloud_login(const Broker& broker, policy::Secret::Form form,
                              std::string_view login) {
  const Json fields = Json::parse(login).value_or(Json());
  const bool is_google = form == policy::Secret::Form::GoogleLogin;
  protocol::HttpsRequest request{
      .url = std::string(agent::kGoogleTokenUrl),
      .headers = {{"Content-Type", "application/x-www-form-urlencoded"}}};
  if (is_google) {
    request.body = google_grant(broker, fields);
  } else {
    request.url = fmt::format("https://{}/{}/oauth2/v2.0/token", token_host_of(form),
                              protocol::percent_encode(agent::text_at(fields, "tenant_id")));
    request.body =
        grant_with("client_credentials", fields, {"client_id", "client_secret", "scope"});
  }
  protocol::HttpsAnswer answer = broker.request(request);
  if (answer.status == 200) return std::move(answer.body);
  const std::string code = agent::text_at(Json::parse(answer.body).value_or(Json()), "error");
  throw Error(
      fmt::format("{} answered {} {}", token_host_of(form), answer.status, code.substr(0, 64)),
      {{"fix", is_google ? "gcloud auth application-default login"
                         : "check AZURE_CLIENT_ID and AZURE_CLIENT_SECRET"}});
}

}  // namespace corral::network
