#include "network/broker/https.h"

#include <fmt/format.h>
#include <netdb.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <array>

#include "base/address.h"
#include "base/error.h"
#include "base/fd.h"
#include "network/broker/crypto.h"
#include "protocol/http.h"
#include "protocol/request_target.h"

namespace corral::network {
namespace {

constexpr timeval kConnectWait{5, 0};
constexpr timeval kAnswerWait{30, 0};

using Bio = CryptoHandle<BIO>;

Fd connect_to(const protocol::HostPort& server) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int code =
          getaddrinfo(server.host.c_str(), std::to_string(server.port).c_str(), &wanted, &first)) {
    throw Error(fmt::format("cannot resolve {}: {}", server.host, gai_strerror(code)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    Fd link(socket(address->ai_family, SOCK_STREAM, 0));
    if (!link) continue;
    setsockopt(link.get(), SOL_SOCKET, SO_SNDTIMEO, &kConnectWait, sizeof kConnectWait);
    setsockopt(link.get(), SOL_SOCKET, SO_RCVTIMEO, &kAnswerWait, sizeof kAnswerWait);
    if (connect(link.get(), address->ai_addr, address->ai_addrlen) == 0) return link;
    if (errno == EINPROGRESS) errno = ETIMEDOUT;
  }
  throw_errno("connect to", server.text());
}

void send_text(BIO* link, std::string_view text) {
  for (std::size_t sent = 0; !text.empty(); text.remove_prefix(sent)) {
    check_crypto(BIO_write_ex(link, text.data(), text.size(), &sent) == 1, "send the request");
  }
}

protocol::HttpsAnswer receive_answer(BIO* link, protocol::HttpReader::Kind kind) {
  const std::optional<protocol::HttpsAnswer> answer = protocol::read_https_answer(kind, [link] {
    std::array<char, 16384> buffer{};
    std::size_t count = 0;
    const bool arrived = BIO_read_ex(link, buffer.data(), buffer.size(), &count) == 1;
    return std::string(buffer.data(), arrived ? count : 0);
  });
  check_crypto(answer.has_value(), "read the answer");
  return answer.value_or(protocol::HttpsAnswer{});
}

void open_tunnel(BIO* link, const protocol::HostPort& server, const std::string& credential) {
  std::string head = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", server.text());
  if (!credential.empty()) head += fmt::format("Proxy-Authorization: Basic {}\r\n", credential);
  send_text(link, head + "\r\n");
  const int status = receive_answer(link, protocol::HttpReader::Kind::ResponseWithoutBody).status;
  if (status / 100 != 2) throw Error(fmt::format("the proxy answered {}", status));
}

CryptoHandle<SSL_CTX> context_trusting(const std::vector<std::string>& roots) {
  CryptoHandle<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  check_crypto(context != nullptr, "start TLS");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  // As in the gateway, so that a login is refreshed wherever it works.
  X509_VERIFY_PARAM* checks = SSL_CTX_get0_param(context.get());
  X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  for (const std::string& root : roots) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(root.data());
    const CryptoHandle<X509> certificate(d2i_X509(nullptr, &bytes, static_cast<long>(root.size())),
                                         X509_free);
    if (certificate) X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), certificate.get());
  }
  return context;
}

Bio shake_hands(Bio plain, std::string host, const std::vector<std::string>& roots) {
  Bio link(BIO_new_ssl(context_trusting(roots).get(), 1), BIO_free_all);
  check_crypto(link != nullptr, "start TLS");
  BIO_push(link.get(), plain.release());
  SSL* session = nullptr;
  BIO_get_ssl(link.get(), &session);
  check_crypto(
      IpAddress::parse(host)
          ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1
          : X509_VERIFY_PARAM_set1_host(SSL_get0_param(session), host.data(), host.size()) == 1 &&
                SSL_set_tlsext_host_name(session, host.data()) == 1,
      "name the server");
  const bool done = BIO_do_handshake(link.get()) == 1;
  if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
    throw Error(fmt::format("the certificate of {} is not trusted: {}", host,
                            X509_verify_cert_error_string(verdict)));
  }
  check_crypto(done, "start TLS with " + host);
  return link;
}

}  // namespace

protocol::HttpsAnswer exchange_over_tls(const protocol::HttpsRequest& request,
                                        const HttpsRoute& route) {
  const std::optional<protocol::RequestTarget> target = protocol::RequestTarget::parse(request.url);
  if (!request.url.starts_with("https://") || !target || !target->authority) {
    throw Error(request.url + " is not an https:// address");
  }
  const protocol::HostPort& server = *target->authority;
  Bio link(BIO_new_socket(connect_to(route.proxy.value_or(server)).release(), BIO_CLOSE),
           BIO_free_all);
  check_crypto(link != nullptr, "use the connection");
  if (route.proxy) open_tunnel(link.get(), server, route.proxy_credential);
  link = shake_hands(std::move(link), server.host, route.roots);
  send_text(link.get(), protocol::request_text(request, *target, server));
  return receive_answer(link.get(), protocol::HttpReader::Kind::Response);
}

}  // namespace corral::network
