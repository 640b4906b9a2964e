#include "gateway/proxying.h"

#include <fmt/core.h>

#include "gateway/http_io.h"
#include "protocol/opening.h"
#include "protocol/request_target.h"

namespace corral {
namespace {

constexpr int kProxyWantsPassword = 407;

Task<SocksMessage> read_socks(Connection& connection, SocksMessage (*parse)(std::string_view)) {
  const Timer limit =
      connection.deadline(kClientTimeout, Refusal::Cause::Malformed, "the SOCKS greeting");
  while (true) {
    SocksMessage message = parse(connection.client.buffered());
    if (message.parsed != Parsed::Partly) {
      connection.client.consume(message.size);
      co_return message;
    }
    co_await connection.client.fill_or_break();
  }
}

Task<Greeting> send_away(Connection& connection, std::string answer) {
  connection.note({Refusal::Cause::Malformed, "it is not a request that a proxy can serve"});
  co_await connection.say_farewell(std::move(answer));
  co_return Greeting::None;
}

Task<Greeting> greet_socks(Connection& connection) {
  const SocksMessage greeting = co_await read_socks(connection, read_socks_greeting);
  const std::string reply = socks_greeting_reply(greeting.parsed == Parsed::Whole);
  if (greeting.parsed != Parsed::Whole) co_return co_await send_away(connection, reply);
  co_await connection.client.write(reply);
  const SocksMessage request = co_await read_socks(connection, read_socks_request);
  if (request.parsed != Parsed::Whole) {
    co_return co_await send_away(connection, socks_reply(SocksReply::Unsupported));
  }
  co_await connection.route_to(request.target);
  co_return Greeting::Socks;
}

std::optional<HostPort> wanted_host(const HttpHead& request) {
  if (request.method == "CONNECT") return HostPort::parse(request.target);
  const std::optional<RequestTarget> target = RequestTarget::parse(request.target);
  return target ? target->authority : std::nullopt;
}

Task<Greeting> greet_http(Connection& connection) {
  HttpReader reader(HttpReader::Kind::Request);
  std::size_t size = 0;
  try {
    size = co_await read_request_head(connection, reader);
  } catch (const HttpError&) {
    size = 0;
  }
  const std::optional<HostPort> target = wanted_host(reader.head());
  if (size == 0 || !target || target->port == 0) {
    co_return co_await send_away(connection, own_response(400, "corral: this is a proxy\n"));
  }
  // An ordinary request stays in the buffer, to be checked like any other.
  connection.client_uses_proxy = reader.head().method != "CONNECT";
  if (!connection.client_uses_proxy) connection.client.consume(size);
  co_await connection.route_to(*target);
  co_return connection.client_uses_proxy ? Greeting::Request : Greeting::Connect;
}

std::string tunnel_request(const wire::Carry& order) {
  std::string request =
      fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", HostPort{order.host, order.port}.text());
  if (!order.proxy_credential.empty()) {
    request += fmt::format("Proxy-Authorization: Basic {}\r\n", order.proxy_credential);
  }
  return request + "\r\n";
}

}  // namespace

Task<Greeting> greet_proxy_client(Connection& connection) {
  co_await connection.client.fill_or_break();
  if (connection.client.buffered()[0] == kSocksVersion) co_return co_await greet_socks(connection);
  co_return co_await greet_http(connection);
}

std::string proxy_acceptance(Greeting greeting) {
  if (greeting == Greeting::Socks) return socks_reply(SocksReply::Connected);
  return greeting == Greeting::Connect ? "HTTP/1.1 200 Connection established\r\n\r\n" : "";
}

std::string proxy_refusal(Greeting greeting, const Connection& connection, const Refusal& refusal) {
  if (greeting != Greeting::Socks) return connection.response_for(refusal);
  return socks_reply(refusal.cause == Refusal::Cause::Server ? SocksReply::Unreachable
                                                             : SocksReply::Denied);
}

Task<> open_tunnel(Connection& connection) {
  constexpr Refusal::Cause kCause = Refusal::Cause::Server;
  const Timer limit = connection.deadline(kServerTimeout, kCause, "the proxy's answer");
  const std::string request = tunnel_request(connection.order);
  HttpReader reader(HttpReader::Kind::ResponseWithoutBody);
  try {
    co_await connection.server.write(request);
    const std::size_t size = co_await read_head(connection.server, reader);
    connection.server.consume(size);
  } catch (const std::exception&) {
    throw Refusal(kCause, "the proxy did not answer in HTTP");
  }
  const int status = reader.head().status;
  if (status == kProxyWantsPassword) {
    throw Refusal(kCause, "the proxy answered 407: check the user and password in HTTPS_PROXY");
  }
  if (status / 100 != 2) throw Refusal(kCause, fmt::format("the proxy answered {}", status));
}

}  // namespace corral
