// What the gateway may ask and tell about a connection that it holds, and the log.

#include <fmt/format.h>

#include <algorithm>

#include "base/report.h"
#include "network/dialer/connection_manager.h"
#include "protocol/last_uploads.h"
#include "protocol/package_paths.h"

namespace corral::network {
namespace {

record::Event event_for(record::Event::Kind kind, const protocol::HostPort& target,
                        const protocol::wire::Result& result) {
  return {.kind = kind,
          .allowed = result.allowed,
          .host = target.host,
          .port = target.port,
          .reason = result.reason,
          .bytes_sent = result.bytes_sent,
          .bytes_received = result.bytes_received};
}

}  // namespace

bool ConnectionManager::handle(const protocol::wire::Dial& request) {
  Call* call = find(request.id, Stage::ProxyGreeting);
  if (call == nullptr || protocol::canonical_host(request.host) != request.host ||
      request.port == 0) {
    return false;
  }
  const bool loopback = request.host == "127.0.0.1" || request.host == "::1";
  call->target = {loopback ? "localhost" : request.host, request.port};
  judge(*call);
  return true;
}

bool ConnectionManager::handle(const protocol::wire::RequestEnded& request) {
  const Call* call = find(request.id, Stage::Carried);
  if (call == nullptr) return false;
  record::Event event = event_for(record::Event::Kind::Request, call->target, request.result);
  event.method = request.method;
  event.path = request.path;
  event.rule = request.rule.empty() && event.allowed ? call->rule : request.rule;
  // The user may paste this, so it is never the gateway's text.
  if (request.lacks_rule) event.fix = allow_flag(call->target, call->is_private);
  parts_.log.add(event);
  if (request.method == "GET" && request.status == 200) {
    if (const std::optional<std::string> package =
            protocol::package_fetched(event.host, event.path)) {
      parts_.log.add({.kind = record::Event::Kind::Package,
                      .host = event.host,
                      .bytes_received = event.bytes_received,
                      .package = *package});
    }
  }
  return true;
}

bool ConnectionManager::handle(const protocol::wire::Closed& request) {
  const auto found = calls_.find(request.id);
  if (found == calls_.end() || found->second.client) return false;
  // At the end of a run, a proxy's client may still be waiting for the user. close_all() logs it.
  if (found->second.stage == Stage::Asking) return true;
  if (request.result.reason == protocol::kLastUploadCut) {
    report(fmt::format("the connection with {} was reset: {}", found->second.target.text(),
                       protocol::kLastUploadCut));
  }
  record_end(found->second, request.result);
  calls_.erase(request.id);
  return true;
}

void ConnectionManager::close_all(const std::string& reason) {
  for (const auto& [id, call] : calls_) {
    if (call.stage == Stage::Asking) {
      record(call.target,
             {.reason = "the user did not answer", .fix = allow_flag(call.target, false)});
    } else {
      record_end(call, {.reason = reason});
    }
  }
  calls_.clear();
  questions_.clear();
}

void ConnectionManager::record(const protocol::HostPort& target, const Verdict& verdict) {
  record::Event event =
      event_for(record::Event::Kind::Connection, target, {verdict.allowed(), verdict.reason});
  event.rule = verdict.rule;
  event.fix = verdict.fix;
  parts_.log.add(event);
}

void ConnectionManager::record_end(const Call& call, const protocol::wire::Result& result) {
  if (call.logged) return;
  record::Event event = event_for(record::Event::Kind::Connection, call.target, result);
  if (result.allowed) event.rule = call.rule;
  parts_.log.add(event);
}

}  // namespace corral::network
