#include "network/gateway/request_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "policy/glob.h"
#include "protocol/encoding.h"

namespace corral::network {
namespace {

bool pattern_matches(std::string pattern, std::string_view path) {
  if (pattern.find('%') == std::string::npos) return policy::matches_path(pattern, path);
  // An escape stands for itself: %2A is not a wildcard.
  for (std::size_t at = 0; (at = pattern.find('%', at)) != std::string::npos; ++at) {
    if (protocol::percent_decode_leniently(pattern.substr(at, 3)).find_first_of("*?[\\") == 0)
      pattern.insert(at++, 1, '\\');
  }
  return policy::matches_path(protocol::percent_decode_leniently(pattern), path) ||
         policy::matches_path(protocol::decode_within_segments(pattern), path);
}

bool rule_matches(const protocol::wire::RequestRule& rule, std::string_view method,
                  std::string_view path) {
  const auto names_path = [&](const std::string& pattern) {
    return pattern_matches(pattern, path);
  };
  return !rule.left_to_filter &&
         (rule.methods.empty() || std::ranges::count(rule.methods, method) > 0) &&
         (rule.paths.empty() || std::ranges::any_of(rule.paths, names_path));
}

// Frameworks obey these in place of the request line.
void refuse_overrides(const protocol::HttpHead& request) {
  for (const protocol::HttpField& field : request.fields) {
    std::string name = field.name;
    std::ranges::replace(name, '_', '-');
    if (name.ends_with("method-override") || name == "x-http-method" || name == "x-original-url" ||
        name == "x-rewrite-url") {
      throw Refusal(Refusal::Cause::Policy, "it hides its method or path in " + excerpt(name));
    }
  }
  if (std::ranges::count(protocol::parameter_names(request.target), "_method") > 0) {
    throw Refusal(Refusal::Cause::Policy, "it hides its method in the parameter _method");
  }
}

// Many servers do not read it, and take it for the next request.
void refuse_needless_body(const protocol::HttpHead& request) {
  const std::string& method = request.method;
  const bool reads =
      method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE";
  if (reads && (request.body != protocol::HttpHead::Body::Sized || request.body_size > 0)) {
    throw Refusal(Refusal::Cause::Policy, fmt::format("under HTTP rules, {} has no body", method));
  }
}

// A proxy in front of the server drops each header that Connection names, and the server could
// then read the body as another type than the one that was judged.
void refuse_dropped_headers(const protocol::HttpHead& request) {
  for (const std::string& name : request.connection_options()) {
    if (name == "host" || name.starts_with("content-") || name == "transfer-encoding") {
      throw Refusal(Refusal::Cause::Malformed, "its Connection header names " + excerpt(name));
    }
  }
}

}  // namespace

protocol::RequestTarget check_destination(const protocol::HttpHead& request,
                                          const Connection& connection) {
  std::optional<protocol::RequestTarget> target = protocol::RequestTarget::parse(request.target);
  if (lowercase(request.method) == "connect") {
    throw Refusal(Refusal::Cause::Policy, "CONNECT would lead on to another host");
  }
  if (!target) throw Refusal(Refusal::Cause::Malformed, "its target is neither a path nor a URL");
  if (request.count("host") > 1)
    throw Refusal(Refusal::Cause::Malformed, "it has two Host headers");
  refuse_dropped_headers(request);
  if (target->is_https && connection.client_uses_proxy && !connection.server.is_tls()) {
    throw Refusal(Refusal::Cause::Malformed, "an https URL would go unencrypted: use CONNECT");
  }
  if (target->authority) connection.check_host("URL's host", target->authority->host);
  std::optional<std::string> host = "";
  if (const std::string* header = request.find("host")) {
    const std::optional<protocol::HostPort> named = protocol::HostPort::parse(*header);
    host = named ? std::optional(named->host) : std::nullopt;
  }
  connection.check_host("Host header", host);
  return std::move(*target);
}

void refuse_disguises(const protocol::HttpHead& request) {
  refuse_overrides(request);
  refuse_needless_body(request);
}

void check_request_trailers(const std::vector<protocol::HttpField>& trailers) {
  for (const protocol::HttpField& field : trailers) {
    if (field.name.find("checksum") == std::string::npos && !field.name.ends_with("digest")) {
      throw protocol::HttpError("it has a trailer that is not a checksum");
    }
  }
}

void refuse_echo(const protocol::HttpHead& request, std::string_view credential) {
  const std::string method = lowercase(request.method);
  if (method == "trace" || method == "track") {
    throw Refusal(Refusal::Cause::Policy,
                  fmt::format("the answer to {} would repeat {}", request.method, credential));
  }
}

std::vector<std::string> clear_readings_of(const protocol::RequestTarget& target) {
  std::vector<std::string> readings = protocol::readings_of(target.path);
  if (readings.empty()) {
    throw Refusal(Refusal::Cause::Malformed, "servers would read its path in different ways");
  }
  return readings;
}

std::optional<std::string> rule_allowing(const protocol::HttpHead& request,
                                         const protocol::RequestTarget& target,
                                         const std::vector<protocol::wire::RequestRule>& rules) {
  if (rules.empty()) return "";
  refuse_disguises(request);
  std::optional<std::string> first;
  for (const std::string& path : clear_readings_of(target)) {
    const auto rule =
        std::ranges::find_if(rules, [&](const protocol::wire::RequestRule& candidate) {
          return rule_matches(candidate, request.method, path);
        });
    if (rule == rules.end()) return std::nullopt;
    if (!first) first = rule->text;
  }
  return first;
}

bool limit_upgrade(protocol::HttpHead& request, bool only_websocket) {
  const std::string* header = request.find("upgrade");
  if (header == nullptr) return false;
  const std::string protocol = lowercase(*header);
  const bool is_stream = protocol == "tcp" || protocol == "spdy/3.1";  // Docker and Kubernetes
  if (request.count("upgrade") == 1 &&
      (protocol == "websocket" || (is_stream && !only_websocket))) {
    return true;
  }
  request.remove("upgrade");
  request.remove("http2-settings");
  std::vector<std::string> options = request.connection_options();
  std::erase(options, "upgrade");
  std::erase(options, "http2-settings");
  request.remove("connection");
  if (!options.empty()) request.set("connection", join(options, ", "));
  return false;
}

void limit_for_secret_host(protocol::HttpHead& request) {
  request.remove("cookie");
  request.remove("sec-websocket-extensions");
  request.set("accept-encoding", "identity");
  if (request.find("grpc-accept-encoding") != nullptr)
    request.set("grpc-accept-encoding", "identity");
}

void address_to_server(protocol::HttpHead& request, const protocol::RequestTarget& target) {
  request.set_target(target.path + target.query);
  request.remove("proxy-connection");
  request.remove("proxy-authorization");
}

void address_to_proxy(protocol::HttpHead& request, const protocol::RequestTarget& target,
                      const protocol::wire::Carry& order) {
  if (!target.path.starts_with('/')) {
    throw Refusal(Refusal::Cause::Malformed, "a proxy cannot pass on a request for *");
  }
  request.set_target(fmt::format("http://{}{}{}", protocol::HostPort{order.host}.text(),
                                 target.path, target.query));
  if (!order.proxy_credential.empty()) {
    refuse_echo(request, "the proxy's password");
    request.set("proxy-authorization", "Basic " + order.proxy_credential);
  }
}

}  // namespace corral::network
