// corral-broker. With kKeepSecrets it keeps a run's secrets (keeper.h). Otherwise it does one job
// that needs TLS or a signature: JSON in, JSON out, both on a socket. The other end of that is
// network/secrets/broker.cpp.

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <exception>

#include "base/children.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/report.h"
#include "network/broker/crypto.h"
#include "network/broker/https.h"
#include "network/broker/keeper.h"
#include "network/broker/refresh.h"
#include "network/secrets/messages.h"
#include "protocol/encoding.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxJobBytes = 32 << 20;
constexpr unsigned kMostSeconds = 90;

std::string text_in(const Json& value) {
  return value.text().value_or("");
}

HttpsRoute route_in(const Json& job) {
  HttpsRoute route{.proxy_credential = text_in(job["proxy_credential"])};
  if (const auto proxy = job["proxy"].text()) route.proxy = protocol::HostPort::parse(*proxy);
  for (const Json& root : job["roots"].items()) {
    route.roots.push_back(protocol::from_base64(text_in(root)).value_or(""));
  }
  return route;
}

Json do_request(const Json& job) {
  protocol::HttpsRequest request{
      text_in(job["method"]), text_in(job["url"]), {}, text_in(job["body"])};
  for (const Json& header : job["headers"].items()) {
    request.headers.emplace_back(text_in(header["name"]), text_in(header["value"]));
  }
  const protocol::HttpsAnswer answer = exchange_over_tls(request, route_in(job));
  Json headers = Json::array();
  for (const auto& [name, value] : answer.headers) {
    headers.push(Json::object({{"name", name}, {"value", value}}));
  }
  return Json::object({{"status", answer.status}, {"body", answer.body}, {"headers", headers}});
}

Json do_job(const Json& job) {
  const std::string kind = text_in(job["job"]);
  if (kind == "request") return do_request(job);
  if (kind == "refresh") return refresh_login(job, route_in(job));
  if (kind == "sign") {
    const std::string signature = rs256_signature(text_in(job["key"]), text_in(job["text"]));
    return Json::object({{"signature", protocol::to_base64(signature)}});
  }
  throw Error("corral-broker is from another version of corral");
}

Json answer_job() {
  try {
    const std::string text = read_all(STDIN_FILENO, kMaxJobBytes).value_or("");
    return do_job(Json::parse(text).value_or(Json()));
  } catch (const std::exception& error) {
    return Json::object({{"error", error.what()}});
  }
}

}  // namespace
}  // namespace corral::network

int main(int count, char** words) {
  struct stat channel {};
  if (fstat(STDIN_FILENO, &channel) < 0 || !S_ISSOCK(channel.st_mode)) {
    corral::report("corral-broker is a part of corral, which starts it when it is needed");
    return corral::kExitRefused;
  }
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  if (count > 1 && words[1] == corral::network::kKeepSecrets) {
    corral::exit_with([] {
      corral::network::keep_secrets();
      return 0;
    });
  }
  alarm(corral::network::kMostSeconds);
  return corral::write_all(STDIN_FILENO, corral::network::answer_job().compact()) ? 0 : 1;
}
