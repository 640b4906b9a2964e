#include "network/secrets/broker.h"

#include <sys/socket.h>

#include <array>

#include "base/error.h"
#include "base/path.h"
#include "base/stream_pair.h"
#include "network/company_proxy.h"
#include "network/system_calls.h"
#include "network/trust_store.h"
#include "protocol/encoding.h"
#include "protocol/request_target.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxBrokerAnswerBytes = 8 << 20;

void send_job(int socket, std::string_view text) {
  while (!text.empty()) {
    const ssize_t sent = send(socket, text.data(), text.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) break;
    if (sent > 0) text.remove_prefix(sent);
  }
  shutdown(socket, SHUT_WR);
}

}  // namespace

Broker::Broker(const host::Locations& locations, host::Environment host)
    : program_(join_path(parent_of(locations.gateway), "corral-broker")), host_(std::move(host)) {}

protocol::HttpsAnswer Broker::request(const protocol::HttpsRequest& request) const {
  Json headers = Json::array();
  for (const auto& [name, value] : request.headers) {
    headers.push(Json::object({{"name", name}, {"value", value}}));
  }
  const Json answer = run(Json::object({{"job", "request"},
                                        {"method", request.method},
                                        {"headers", headers},
                                        {"body", request.body}}),
                          request.url);
  protocol::HttpsAnswer result{static_cast<int>(answer["status"].whole_number().value_or(0)),
                               answer["body"].text().value_or("")};
  for (const Json& header : answer["headers"].items()) {
    result.headers.emplace_back(header["name"].text().value_or(""),
                                header["value"].text().value_or(""));
  }
  return result;
}

std::string Broker::sign_jwt(const Json& claims, const std::string& pem_key) const {
  const std::string text = protocol::to_base64_url(R"({"alg":"RS256","typ":"JWT"})") + "." +
                           protocol::to_base64_url(claims.compact());
  const Json answer = run(Json::object({{"job", "sign"}, {"key", pem_key}, {"text", text}}));
  return text + "." +
         protocol::to_base64_url(
             protocol::from_base64(answer["signature"].text().value_or("")).value_or(""));
}

void Broker::add_route(Json& job, std::string_view url) const {
  std::vector<std::string> roots = read_roots(host_);
  for (std::string& root : roots) root = protocol::to_base64(root);
  job.set("url", url).set("roots", roots);
  const protocol::HostPort server = protocol::RequestTarget::parse(url)
                                        .value_or(protocol::RequestTarget{})
                                        .authority.value_or(protocol::HostPort{});
  const CompanyProxies proxies(host_);
  if (const CompanyProxy* proxy = proxies.for_target(server)) {
    job.set("proxy", proxy->address.text()).set("proxy_credential", proxy->credential);
  }
}

Json Broker::run(Json job, std::string_view url) const {
  if (!url.empty()) add_route(job, url);
  auto [ours, theirs] = make_stream_pair();
  const pid_t broker = start_helper(
      {.words = {program_}, .descriptors = {theirs.get(), -1, -1}, .own_session = true});
  theirs.reset();
  send_job(ours.get(), job.compact());
  std::optional<Json> answer =
      Json::parse(read_all(ours.get(), kMaxBrokerAnswerBytes).value_or(""));
  end_helper(broker);
  if (!answer) throw Error(program_ + " failed, or had no answer within 90 seconds");
  if (const auto reason = (*answer)["error"].text()) throw Error(*reason);
  return std::move(*answer);
}

}  // namespace corral::network
