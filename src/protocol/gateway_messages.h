#pragma once

// All that the gateway can say to the supervisor and the broker, and they to it. They come from one
// build.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "protocol/repository_scope.h"

namespace corral::protocol {

inline constexpr int kGatewayChannelFd = 3;
// As its argument: MakeAuthority is about to come, so it makes the key at once.
inline constexpr std::string_view kWillIntercept = "--will-intercept";

namespace wire {

using Id = std::uint64_t;

// From the supervisor.

struct ServeDns {  // with the socket
  auto fields() { return std::tie(); }
};

struct Answer {
  Id lookup = 0;
  std::uint32_t stand_in = 0;  // 0: no such name
  auto fields() { return std::tie(lookup, stand_in); }
};

struct MakeAuthority {
  std::vector<std::string> hosts;  // "example.com", "*.example.com", "10.0.0.0/8" or "*"
  auto fields() { return std::tie(hosts); }
};

struct TrustRoots {
  std::vector<std::string> certificates;  // DER
  auto fields() { return std::tie(certificates); }
};

struct RequestRule {
  std::vector<std::string> methods;  // empty: any
  std::vector<std::string> paths;    // empty: any
  std::string text;
  bool left_to_filter = false;  // by itself it allows nothing
  auto fields() { return std::tie(methods, paths, text, left_to_filter); }
};

// How one secret may be used on a connection.
struct SecretUse {
  std::string placeholder;
  std::vector<RequestRule> rules;  // one must match a request that gets it; empty: any may
  bool plain_http = false;
  bool signs_for_aws = false;  // the value is "KEY_ID SECRET_KEY [SESSION_TOKEN]"
  auto fields() { return std::tie(placeholder, rules, plain_http, signs_for_aws); }
};

// One connection. It comes with the client's socket, unless the gateway has that already, and then
// the server's, if there is one.
struct Carry {
  enum class Job : std::uint8_t {
    Relay,         // untouched
    CheckName,     // the TLS server name or HTTP Host must be `host`
    CheckAddress,  // they may be anything but `denied_hosts`
    ServeProxy,    // the client will name its host by CONNECT or SOCKS5
    Refuse,        // by the policy, for `reason`
    Fail,          // the server cannot be reached, for `reason`
  };
  enum class Via : std::uint8_t { Direct, ProxyTunnel, ProxyRequests };

  Id id = 0;
  Job job = Job::Refuse;
  std::string host;
  std::uint16_t port = 0;
  std::vector<std::string> denied_hosts;   // "example.com" or "*.example.com"
  std::vector<RequestRule> request_rules;  // one must match; empty: all are allowed
  std::vector<std::string> placeholders;
  bool renews_secrets = false;         // so a rejected request may be worth sending again
  std::vector<std::string> own_paths;  // which the broker answers
  Via via = Via::Direct;
  std::string proxy_credential;  // for Basic, encoded
  std::string client_password;   // that a ServeProxy client must give; empty: none
  std::string reason;
  std::string fix;
  std::vector<RepositoryScope> repository;  // one or none
  std::uint32_t min_age_seconds = 0;        // of the packages that this registry may give
  std::vector<SecretUse> secret_uses;       // one for each placeholder

  [[nodiscard]] bool intercepts_tls() const {
    return !request_rules.empty() || !placeholders.empty() || !repository.empty() ||
           min_age_seconds > 0 || !own_paths.empty();
  }
  auto fields() {
    return std::tie(id, job, host, port, denied_hosts, request_rules, placeholders, via,
                    proxy_credential, client_password, reason, fix, repository, min_age_seconds,
                    renews_secrets, own_paths, secret_uses);
  }
};

struct UseBroker {  // with the channel to it
  auto fields() { return std::tie(); }
};

struct SecretValue {  // this and OwnReply come from the broker
  Id id = 0;
  std::string value;  // empty: there is none yet
  std::uint32_t generation = 0;
  std::vector<std::string> earlier;  // to be scrubbed as well
  auto fields() { return std::tie(id, value, generation, earlier); }
};

struct OwnReply {
  Id id = 0;
  std::uint16_t status = 0;
  std::string body;    // JSON
  std::string reason;  // for the log
  auto fields() { return std::tie(id, status, body, reason); }
};

struct Finish {
  auto fields() { return std::tie(); }
};

using Order = std::variant<ServeDns, Answer, MakeAuthority, TrustRoots, Carry, SecretValue,
                           OwnReply, Finish, UseBroker>;

// From the gateway, which has read the sandbox's bytes and is believed no further than it must be.

struct Authority {
  std::string certificate;  // DER
  auto fields() { return std::tie(certificate); }
};

struct Lookup {
  Id lookup = 0;
  std::string name;
  auto fields() { return std::tie(lookup, name); }
};

struct Dial {  // for a ServeProxy connection
  Id id = 0;
  std::string host;
  std::uint16_t port = 0;
  auto fields() { return std::tie(id, host, port); }
};

struct WantSecret {  // this and the next two go to the broker
  Id id = 0;
  std::string placeholder;
  auto fields() { return std::tie(id, placeholder); }
};

struct SecretRejected {
  Id id = 0;
  std::string placeholder;
  std::uint32_t generation = 0;
  auto fields() { return std::tie(id, placeholder, generation); }
};

struct OwnRequest {  // for one of `own_paths`
  Id id = 0;
  std::string path;
  std::string body;
  bool is_form = false;  // else JSON
  std::string host;
  std::uint16_t port = 0;
  auto fields() { return std::tie(id, path, body, is_form, host, port); }
};

struct Result {
  bool allowed = true;
  std::string reason;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  auto fields() { return std::tie(allowed, reason, bytes_sent, bytes_received); }
};

struct RequestEnded {
  Id id = 0;
  std::string method;
  std::string path;
  std::string rule;
  bool lacks_rule = false;  // a wider rule would allow it
  Result result;
  std::uint16_t status = 0;  // the server's
  auto fields() { return std::tie(id, method, path, rule, lacks_rule, result, status); }
};

struct Closed {
  Id id = 0;
  Result result;
  auto fields() { return std::tie(id, result); }
};

struct Fatal {
  std::string reason;
  auto fields() { return std::tie(reason); }
};

struct StillSending {  // after Finish
  auto fields() { return std::tie(); }
};

using Request = std::variant<Authority, Lookup, Dial, WantSecret, SecretRejected, OwnRequest,
                             RequestEnded, Closed, Fatal, StillSending>;

std::string encode_order(const Order& order);
std::string encode_request(const Request& request);
std::optional<Order> decode_order(std::string_view bytes);
std::optional<Request> decode_request(std::string_view bytes);

}  // namespace wire
}  // namespace corral::protocol
