#include "network/gateway/serve.h"

#include <fmt/format.h>

#include "network/gateway/http2/relay.h"
#include "network/gateway/http_relay.h"
#include "network/gateway/proxying.h"
#include "protocol/opening.h"

namespace corral::network {
namespace {

using Job = protocol::wire::Carry::Job;
using Via = protocol::wire::Carry::Via;

// A client that has said nothing by then is waiting for the server to speak first.
constexpr std::chrono::milliseconds kPatienceToRefuse(250);

Task<> relay_one_way(Stream& from, Stream& to) {
  co_await from.copy_to(to, Stream::kUntilEnd);
  co_await to.end_writing();
}

Task<> relay_untouched(Connection& connection, std::size_t already_sent) {
  connection.client.consume(already_sent);
  connection.start_download(relay_one_way(connection.server, connection.client));
  co_await relay_one_way(connection.client, connection.server);
}

protocol::TlsAlert alert_for(Refusal::Cause cause) {
  if (cause == Refusal::Cause::Policy) return protocol::TlsAlert::AccessDenied;
  return cause == Refusal::Cause::Malformed ? protocol::TlsAlert::DecodeError
                                            : protocol::TlsAlert::InternalError;
}

// Tells the client why in its own protocol, where there is a way to.
Task<> send_refusal(Connection& connection, Refusal refusal, protocol::Protocol protocol) {
  connection.note(refusal);
  if (protocol == protocol::Protocol::Http) {
    const bool wants_body = !connection.client.buffered().starts_with("HEAD ");
    co_await connection.say_farewell(connection.response_for(refusal, wants_body));
  } else if (protocol == protocol::Protocol::Tls) {
    co_await connection.say_farewell(protocol::tls_alert(alert_for(refusal.cause)));
  } else {
    throw refusal;
  }
}

// Where only TLS and HTTP are let through. Undecided if the client closes without a word.
Task<protocol::Protocol> await_protocol(Connection& connection) {
  Stream& client = connection.client;
  Timer limit;
  while (true) {
    const protocol::Protocol protocol = protocol::recognise(client.buffered());
    if (protocol != protocol::Protocol::Undecided) co_return protocol;
    if (client.is_full()) co_return protocol::Protocol::Http;  // to be refused as too long
    if (!client.buffered().empty() && !limit.is_set()) {
      limit = connection.deadline(kClientTimeout, Refusal::Cause::Malformed, "the first line");
    }
    const bool more = co_await client.fill();
    if (!more)
      co_return client.buffered().empty() ? protocol::Protocol::Undecided
                                          : protocol::Protocol::Other;
  }
}

Task<> refuse_unread(Connection& connection, Refusal refusal) {
  const bool will_speak =
      protocol::is_web_port(connection.order.port) || connection.client.is_tls();
  Timer patience(will_speak ? kClientTimeout : kPatienceToRefuse,
                 [&] { connection.abort(refusal); });
  const protocol::Protocol protocol = co_await await_protocol(connection);
  patience = {};
  co_await send_refusal(connection, refusal, protocol);
}

// Where any protocol may be spoken. Either side may be waiting for the other, so bytes that are
// still undecided go on at once, counted in `sent`, and a server that speaks has decided it.
Task<protocol::Protocol> watch_protocol(Connection& connection, std::size_t& sent) {
  Stream& client = connection.client;
  Stream& server = connection.server;
  while (true) {
    const protocol::Protocol protocol = protocol::recognise(client.buffered());
    if (protocol != protocol::Protocol::Undecided) co_return protocol;
    if (client.is_full() || !server.buffered().empty()) co_return protocol::Protocol::Other;
    const std::size_t size = client.buffered().size();
    co_await server.write(client.buffered().substr(sent));
    sent = size;
    const Stream::Got got = client.fill_now();
    if (got == Stream::Got::Bytes) continue;
    if (got == Stream::Got::End || server.fill_now() != Stream::Got::Nothing) {
      co_return protocol::Protocol::Other;
    }
    Wake wake;
    client.socket().when_readable(wake.trigger());
    server.socket().when_readable(wake.trigger());
    co_await wake;
  }
}

Task<protocol::ClientHello> check_hello(Connection& connection) {
  Stream& client = connection.client;
  Timer limit;
  protocol::ClientHello hello = protocol::read_client_hello(client.buffered());
  while (hello.parsed == protocol::Parsed::Partly && !client.is_full()) {
    if (!limit.is_set()) {
      limit = connection.deadline(kClientTimeout, Refusal::Cause::Malformed, "the TLS hello");
    }
    co_await client.fill_or_break();
    hello = protocol::read_client_hello(client.buffered());
  }
  if (hello.parsed != protocol::Parsed::Whole) {
    throw Refusal(Refusal::Cause::Malformed, "its TLS hello is malformed or too long");
  }
  std::optional<std::string> name = hello.server_name;
  if (!hello.server_name.empty()) name = protocol::canonical_host(hello.server_name);
  connection.check_host("TLS server name", name);
  co_return hello;
}

// Returns why the server cannot be trusted, if so. The client gets its session in any case, so
// that it can be told.
Task<std::string> intercept_tls(Connection& connection, bool offers_http2) {
  const std::string& host = connection.order.host;
  Stream& client = connection.client;
  Stream& server = connection.server;
  std::string failure;
  Timer limit =
      connection.deadline(kServerTimeout, Refusal::Cause::Server, "the server's TLS handshake");
  try {
    co_await server.start_tls(
        connection.tls().connect_to(host, server.socket().fd(), offers_http2));
  } catch (const TlsError& error) {
    failure = fmt::format("TLS with the server failed: {}", error.what());
  }
  limit = connection.deadline(kClientTimeout, Refusal::Cause::Malformed, "the TLS handshake");
  try {
    co_await client.start_tls(connection.tls().pose_as(
        host, client.socket().fd(), client.buffered(), failure.empty() && server.is_http2()));
  } catch (const TlsError& error) {
    if (!failure.empty()) throw Refusal(Refusal::Cause::Server, failure);
    throw Refusal(Refusal::Cause::Server,
                  fmt::format("TLS with the client failed, which may not trust this run's CA: {}",
                              error.what()));
  }
  co_return failure;
}

Task<> serve_tls(Connection& connection, std::size_t already_sent) {
  std::optional<Refusal> refusal;
  protocol::ClientHello hello;
  try {
    hello = co_await check_hello(connection);
  } catch (const Refusal& error) {
    refusal = error;
  }
  if (!refusal && connection.order.via == Via::ProxyRequests) {
    refusal.emplace(Refusal::Cause::Server, "the proxy takes only plain HTTP on port 80");
  }
  if (refusal) co_return co_await send_refusal(connection, *refusal, protocol::Protocol::Tls);
  if (!connection.order.intercepts_tls())
    co_return co_await relay_untouched(connection, already_sent);

  const std::string failure = co_await intercept_tls(connection, hello.offers_http2);
  if (failure.empty() && connection.server.is_http2()) co_return co_await relay_http2(connection);
  if (failure.empty()) co_return co_await relay_http(connection, 0);
  refusal.emplace(Refusal::Cause::Server, failure);
  connection.note(*refusal);
  co_await refuse_unread(connection, *refusal);
}

// The usual way through a firewall, as with ssh.github.com:443. No web server there can mistake it.
bool is_ssh_on_https_port(const Connection& connection) {
  return connection.order.port == 443 && !connection.order.intercepts_tls() &&
         !connection.client_uses_proxy && connection.client.buffered().starts_with("SSH-2.0-");
}

Task<> inspect(Connection& connection) {
  const protocol::wire::Carry& order = connection.order;
  const bool web_only = order.intercepts_tls() || connection.client_uses_proxy ||
                        (order.job != Job::Relay && protocol::is_web_port(order.port));
  std::size_t sent = 0;
  protocol::Protocol protocol = protocol::Protocol::Other;
  if (web_only) {
    protocol = co_await await_protocol(connection);
  } else if (order.job == Job::CheckName || !order.denied_hosts.empty()) {
    protocol = co_await watch_protocol(connection, sent);
  }
  if (protocol == protocol::Protocol::Tls) {
    co_await serve_tls(connection, sent);
  } else if (protocol == protocol::Protocol::Http) {
    co_await relay_http(connection, sent);
  } else if (!web_only || is_ssh_on_https_port(connection)) {
    co_await relay_untouched(connection, sent);
  } else if (protocol == protocol::Protocol::Other) {
    throw Refusal(Refusal::Cause::Policy, "it speaks neither TLS nor HTTP/1");
  } else {
    co_await connection.server.end_writing();
    co_await connection.client.end_writing();
  }
}

Task<std::optional<Refusal>> reach_server(Connection& connection) {
  const protocol::wire::Carry& order = connection.order;
  try {
    if (order.job == Job::Refuse) throw Refusal(Refusal::Cause::Policy, order.reason, order.fix);
    if (order.job == Job::Fail) throw Refusal(Refusal::Cause::Server, order.reason);
    if (order.via == Via::ProxyTunnel) co_await open_tunnel(connection);
  } catch (const Refusal& refusal) {
    co_return refusal;
  }
  co_return std::nullopt;
}

}  // namespace

Task<> serve(Connection& connection) {
  Greeting greeting = Greeting::None;
  if (connection.order.job == Job::ServeProxy) {
    greeting = co_await greet_proxy_client(connection);
    if (greeting == Greeting::None) co_return;
  }
  const std::optional<Refusal> refusal = co_await reach_server(connection);
  if (!refusal) {
    const std::string acceptance = proxy_acceptance(greeting);
    co_await connection.client.write(acceptance);
    co_return co_await inspect(connection);
  }
  connection.note(*refusal);
  if (greeting == Greeting::None) co_return co_await refuse_unread(connection, *refusal);
  co_await connection.say_farewell(proxy_refusal(greeting, connection, *refusal));
}

}  // namespace corral::network
