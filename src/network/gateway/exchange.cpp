#include "network/gateway/exchange.h"

#include <algorithm>

#include "base/text.h"
#include "network/gateway/own_paths.h"
#include "network/gateway/request_checks.h"
#include "network/gateway/secret_swap.h"
#include "network/gateway/supervisor.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxLoggedText = 2048;

// For a body that may be needed before any server has seen the head.
Task<> invite_expected_body(protocol::HttpHead& request, Transport& transport) {
  if (request.find("expect") == nullptr) co_return;
  request.remove("expect");
  co_await transport.invite_body(request);
}

bool is_github_api(const protocol::wire::Carry& order, std::string_view path) {
  if (order.host == "api.github.com") return true;
  if (order.repository.empty() || !order.repository.front().serves_api) return false;
  return !order.repository.front().serves_git || path.starts_with("/api/");
}

// A file that is asked for raw may be JSON too, and must arrive as it is.
bool is_api_json(const protocol::HttpHead& response, std::string_view path) {
  const std::string* header = response.find("content-type");
  const std::string type = header == nullptr ? "" : lowercase(*header);
  const auto has = [](std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  const bool names_file = has(path, "/contents/") || has(path, "/blobs/") || has(path, "/readme");
  return (has(type, "json") || has(type, "vnd.github")) && !has(type, "diff") &&
         !has(type, "patch") && !(names_file && (has(type, "raw") || has(type, "html")));
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): ending the gateway closes the network
Exchange::~Exchange() {
  if (entry.id != 0) tell_supervisor(std::move(entry));
}

void ExchangeRules::open_entry(const protocol::HttpHead& request,
                               protocol::wire::RequestEnded& entry) const {
  entry.id = order_.id;
  entry.method = excerpt(request.method);
  entry.path = request.target.substr(0, std::min(request.target.find('?'), kMaxLoggedText));
}

Task<> ExchangeRules::prepare(protocol::HttpHead& request, HeldBody& body, Exchange& exchange,
                              Transport& transport) {
  protocol::wire::RequestEnded& entry = exchange.entry;
  open_entry(request, entry);
  const protocol::RequestTarget target = check_destination(request, connection_);
  FilteredRequest judged{request, target, body,
                         rule_allowing(request, target, order_.request_rules)};
  if (filter_) {
    refuse_disguises(request);
    co_await invite_expected_body(request, transport);
    exchange.answer = co_await filter_->judge(judged, transport);
  }
  const std::string* own_path =
      !exchange.answer && judged.rule ? own_path_in(target, order_.own_paths) : nullptr;
  if (own_path != nullptr) {
    co_await invite_expected_body(request, transport);
    exchange.answer = co_await answer_own_path(connection_, *own_path, judged);
  }
  entry.rule = judged.rule.value_or("").substr(0, kMaxLoggedText);
  if (exchange.answer) co_return;
  entry.lacks_rule = !judged.rule;
  if (!judged.rule) {
    throw Refusal(Refusal::Cause::Policy, "no rule allows this method and path", order_.fix);
  }
  exchange.asks_upgrade = limit_upgrade(request, order_.intercepts_tls());
  exchange.is_http_1_0 = request.is_http_1_0();
  if (order_.renews_secrets && exchange.may_replay && KeptRequest::can_keep(request)) {
    exchange.again.emplace(request, target);
  }
  co_await address(request, target, exchange);
  if (exchange.secrets_sent.empty() || exchange.asks_upgrade) exchange.again.reset();
  if (!exchange.again) co_return;
  co_await body.read_whole(KeptRequest::kMaxBodyBytes);
  exchange.again->body = body.content();
  exchange.again->head_as_sent = request.text();
}

Task<> ExchangeRules::prepare_own(protocol::HttpHead& request, const std::string& body,
                                  Exchange& exchange) {
  open_entry(request, exchange.entry);
  exchange.entry.rule = "asked by corral";
  if (!body.empty()) request.set("content-length", std::to_string(body.size()));
  const std::optional<protocol::RequestTarget> target =
      protocol::RequestTarget::parse(request.target);
  if (!target) throw protocol::HttpError("its target is not a path");
  co_await address(request, *target, exchange);
}

Task<bool> ExchangeRules::renew(Exchange& exchange) {
  KeptRequest& request = exchange.again.value();
  exchange.secrets_sent.clear();
  co_await address(request.head, request.target, exchange);
  co_return request.head.text() != request.head_as_sent;
}

Task<> ExchangeRules::address(protocol::HttpHead& request, const protocol::RequestTarget& target,
                              Exchange& exchange) {
  if (connection_.client_uses_proxy) address_to_server(request, target);
  if (!order_.placeholders.empty()) {
    hidden_ = co_await swap_secrets(connection_, request, exchange.secrets_sent);
  }
  if (order_.via == protocol::wire::Carry::Via::ProxyRequests)
    address_to_proxy(request, target, order_);
}

void ExchangeRules::note_refusal(Exchange& exchange, const Refusal& refusal) const {
  exchange.entry.id = order_.id;
  exchange.entry.result = {false, refusal.reason};
}

OwnAnswer ExchangeRules::take_answer(Exchange& exchange) const {
  OwnAnswer answer = std::move(exchange.answer).value();
  answer.body = protocol::Scrubber(hidden_texts()).scrub(std::move(answer.body));
  exchange.entry.result = {answer.refusal.empty(), answer.refusal.substr(0, kMaxLoggedText), 0,
                           answer.body.size()};
  return answer;
}

void ExchangeRules::check_response(const protocol::HttpHead& response, Exchange& exchange) const {
  if (response.status == kSwitchingProtocols && !exchange.asks_upgrade) {
    throw protocol::HttpError("it switches protocols unasked");
  }
  exchange.entry.status = static_cast<std::uint16_t>(response.status);
  if (response.status != kUnauthorized) return;
  for (const protocol::wire::SecretRejected& secret : exchange.secrets_sent) tell_broker(secret);
}

std::vector<std::string> ExchangeRules::hidden_texts() const {
  std::vector<std::string> texts = hidden_;
  // A proxy's error page may quote the request.
  if (order_.via == protocol::wire::Carry::Via::ProxyRequests && !order_.proxy_credential.empty()) {
    texts.push_back(order_.proxy_credential);
  }
  return texts;
}

Hidden ExchangeRules::hidden_in(const protocol::HttpHead& response,
                                const Exchange& exchange) const {
  const bool sent_secret = !exchange.secrets_sent.empty();
  const std::string& path = exchange.entry.path;
  return {hidden_texts(), sent_secret && is_github_api(order_, path) && is_api_json(response, path),
          sent_secret};
}

}  // namespace corral::network
