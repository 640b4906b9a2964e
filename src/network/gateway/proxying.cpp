#include "network/gateway/proxying.h"

#include <fmt/format.h>
#include <openssl/crypto.h>

#include "base/text.h"
#include "network/gateway/http_io.h"
#include "protocol/encoding.h"
#include "protocol/opening.h"
#include "protocol/request_target.h"

namespace corral::network {
namespace {

constexpr int kProxyWantsPassword = 407;
constexpr const char* kNotForProxy = "it is not a request that a proxy can serve";
constexpr const char* kStranger = "a program outside the sandbox lacked the password";

Task<protocol::SocksMessage> read_socks(Connection& connection,
                                        protocol::SocksMessage (*parse)(std::string_view)) {
  const Timer limit =
      connection.deadline(kClientTimeout, Refusal::Cause::Malformed, "the SOCKS greeting");
  while (true) {
    protocol::SocksMessage message = parse(connection.client.buffered());
    if (message.parsed != protocol::Parsed::Partly) {
      connection.client.consume(message.size);
      co_return message;
    }
    co_await connection.client.fill_or_break();
  }
}

Task<Greeting> send_away(Connection& connection, const char* reason, std::string answer) {
  connection.note({Refusal::Cause::Malformed, reason});
  co_await connection.say_farewell(std::move(answer));
  co_return Greeting::None;
}

bool is_password(const Connection& connection, std::string_view given) {
  const std::string& wanted = connection.order.client_password;
  return given.size() == wanted.size() &&
         CRYPTO_memcmp(given.data(), wanted.data(), wanted.size()) == 0;
}

bool may_use_proxy(const Connection& connection, const protocol::HttpHead& request) {
  if (connection.order.client_password.empty()) return true;
  constexpr std::string_view kScheme = "basic ";
  const std::string* field = request.find("proxy-authorization");
  if (field == nullptr || !lowercase(*field).starts_with(kScheme)) return false;
  const std::string login = protocol::from_base64(field->substr(kScheme.size())).value_or("");
  return is_password(connection, login.substr(login.find(':') + 1));
}

protocol::SocksMessage read_open_greeting(std::string_view bytes) {
  return protocol::read_socks_greeting(bytes, protocol::SocksMethod::Open);
}

protocol::SocksMessage read_password_greeting(std::string_view bytes) {
  return protocol::read_socks_greeting(bytes, protocol::SocksMethod::Password);
}

// Returns the answer that sends the client away, or nothing once it is let in.
Task<std::string> log_in_by_socks(Connection& connection) {
  const protocol::SocksMessage greeting = co_await read_socks(connection, read_password_greeting);
  const std::string method = protocol::socks_greeting_reply(
      greeting.parsed == protocol::Parsed::Whole, protocol::SocksMethod::Password);
  if (greeting.parsed != protocol::Parsed::Whole) co_return method;
  co_await connection.client.write(method);
  const protocol::SocksMessage login = co_await read_socks(connection, protocol::read_socks_login);
  const bool is_right = is_password(connection, login.password);
  const std::string verdict = protocol::socks_login_reply(is_right);
  if (!is_right) co_return verdict;
  co_await connection.client.write(verdict);
  co_return std::string();
}

Task<Greeting> greet_socks(Connection& connection) {
  if (connection.order.client_password.empty()) {
    const protocol::SocksMessage greeting = co_await read_socks(connection, read_open_greeting);
    const std::string reply =
        protocol::socks_greeting_reply(greeting.parsed == protocol::Parsed::Whole);
    if (greeting.parsed != protocol::Parsed::Whole)
      co_return co_await send_away(connection, kNotForProxy, reply);
    co_await connection.client.write(reply);
  } else {
    const std::string refusal = co_await log_in_by_socks(connection);
    if (!refusal.empty()) co_return co_await send_away(connection, kStranger, refusal);
  }
  const protocol::SocksMessage request =
      co_await read_socks(connection, protocol::read_socks_request);
  if (request.parsed != protocol::Parsed::Whole) {
    co_return co_await send_away(connection, kNotForProxy, protocol::socks_reply(request.refusal));
  }
  co_await connection.route_to(request.target);
  co_return Greeting::Socks;
}

std::optional<protocol::HostPort> wanted_host(const protocol::HttpHead& request) {
  if (request.method == "CONNECT") return protocol::HostPort::parse(request.target);
  const std::optional<protocol::RequestTarget> target =
      protocol::RequestTarget::parse(request.target);
  return target ? target->authority : std::nullopt;
}

Task<Greeting> greet_http(Connection& connection) {
  protocol::HttpReader reader(protocol::HttpReader::Kind::Request);
  std::size_t size = 0;
  try {
    size = co_await read_request_head(connection, reader);
  } catch (const protocol::HttpError&) {
    size = 0;
  }
  const std::optional<protocol::HostPort> target = wanted_host(reader.head());
  if (size == 0 || !target || target->port == 0) {
    co_return co_await send_away(connection, kNotForProxy,
                                 protocol::own_response(400, "corral: this is a proxy\n"));
  }
  if (!may_use_proxy(connection, reader.head())) {
    std::string challenge =
        protocol::own_response(kProxyWantsPassword, "corral: this proxy serves one sandbox\n");
    challenge.insert(challenge.find('\n') + 1, "Proxy-Authenticate: Basic realm=\"corral\"\r\n");
    co_return co_await send_away(connection, kStranger, challenge);
  }
  // An ordinary request stays in the buffer, to be checked like any other.
  connection.client_uses_proxy = reader.head().method != "CONNECT";
  if (!connection.client_uses_proxy) connection.client.consume(size);
  co_await connection.route_to(*target);
  co_return connection.client_uses_proxy ? Greeting::Request : Greeting::Connect;
}

std::string tunnel_request(const protocol::wire::Carry& order) {
  std::string request = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n",
                                    protocol::HostPort{order.host, order.port}.text());
  if (!order.proxy_credential.empty()) {
    request += fmt::format("Proxy-Authorization: Basic {}\r\n", order.proxy_credential);
  }
  return request + "\r\n";
}

}  // namespace

Task<Greeting> greet_proxy_client(Connection& connection) {
  {
    // A stranger must not keep one of the run's connections by saying nothing.
    const Timer limit =
        connection.order.client_password.empty()
            ? Timer()
            : connection.deadline(kClientTimeout, Refusal::Cause::Malformed, "the greeting");
    co_await connection.client.fill_or_break();
  }
  if (connection.client.buffered()[0] == protocol::kSocksVersion)
    co_return co_await greet_socks(connection);
  co_return co_await greet_http(connection);
}

std::string proxy_acceptance(Greeting greeting) {
  if (greeting == Greeting::Socks) return protocol::socks_reply(protocol::SocksReply::Connected);
  return greeting == Greeting::Connect ? "HTTP/1.1 200 Connection established\r\n\r\n" : "";
}

std::string proxy_refusal(Greeting greeting, const Connection& connection, const Refusal& refusal) {
  if (greeting != Greeting::Socks) return connection.response_for(refusal);
  return protocol::socks_reply(refusal.cause == Refusal::Cause::Server
                                   ? protocol::SocksReply::Unreachable
                                   : protocol::SocksReply::Denied);
}

Task<> open_tunnel(Connection& connection) {
  constexpr Refusal::Cause kCause = Refusal::Cause::Server;
  const Timer limit = connection.deadline(kServerTimeout, kCause, "the proxy's answer");
  const std::string request = tunnel_request(connection.order);
  int status = 0;
  try {
    co_await connection.server.write(request);
    while (status < 200) {
      protocol::HttpReader reader(protocol::HttpReader::Kind::ResponseWithoutBody);
      const std::size_t size = co_await read_head(connection.server, reader);
      connection.server.consume(size);
      status = reader.head().status;
    }
  } catch (const std::exception&) {
    throw Refusal(kCause, "the proxy did not answer in HTTP");
  }
  if (status == kProxyWantsPassword) {
    throw Refusal(kCause, "the proxy answered 407: check the user and password in HTTPS_PROXY");
  }
  if (status / 100 != 2) throw Refusal(kCause, fmt::format("the proxy answered {}", status));
}

}  // namespace corral::network
