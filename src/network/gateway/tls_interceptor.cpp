#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/address.h"
#include "network/gateway/authority.h"
#include "protocol/opening.h"

namespace corral::network {
namespace {

using Context = Owned<SSL_CTX, SSL_CTX_free>;

// In ALPN's form, each after its length.
constexpr const char* kHttp1Versions = "\10http/1.1\10http/1.0";
constexpr const char* kHttp2Version = "\2h2";
constexpr std::size_t kTlsReadAhead = 65536;

Context make_context(const SSL_METHOD* method) {
  Context context(must(SSL_CTX_new(method)));
  must(SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION));
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  // It resumes nothing, but carries the acknowledgement that a client with Nagle's algorithm would
  // otherwise wait 40 ms for before its first request.
  SSL_CTX_set_num_tickets(context.get(), 1);
  SSL_CTX_set_read_ahead(context.get(), 1);
  SSL_CTX_set_default_read_buffer_len(context.get(), kTlsReadAhead);
  return context;
}

const unsigned char* bytes_of(std::string_view versions) {
  return reinterpret_cast<const unsigned char*>(versions.data());
}

// A session's application data is the list that it may choose from.
int choose_version(SSL* session, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* /*unused*/) {
  const std::string_view versions = static_cast<const char*>(SSL_get_app_data(session));
  const int result =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, bytes_of(versions),
                            static_cast<unsigned>(versions.size()), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

// A session keeps both key shares for life. A pair on a NIST curve takes 4 KB more than one on
// X25519, and more time than the round trip that asks a client for the other.
int choose_x25519(SSL* session, int* /*alert*/, void* /*unused*/) {
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
  // Before TLS 1.3 the groups limit the certificate's curve too, so those clients are left alone.
  if (SSL_client_hello_get0_ext(session, TLSEXT_TYPE_key_share, &bytes, &size) == 1 &&
      SSL_client_hello_get0_ext(session, TLSEXT_TYPE_supported_groups, &bytes, &size) == 1 &&
      protocol::offers_x25519({reinterpret_cast<const char*>(bytes), size})) {
    SSL_set1_groups_list(session, "X25519");
  }
  return SSL_CLIENT_HELLO_SUCCESS;
}

// Parsing a whole system's roots takes longer than many handshakes, so each waits until a server
// names it as an issuer.
class LazyRoots {
 public:
  void add(std::vector<std::string> roots) {
    for (std::string& root : roots) roots_.push_back({std::move(root)});
  }

  void load_issuers(X509_STORE_CTX* check) {
    X509_STORE* store = X509_STORE_CTX_get0_store(check);
    STACK_OF(X509)* chain = X509_STORE_CTX_get0_untrusted(check);
    bool found = false;
    for (int index = 0; index < sk_X509_num(chain); ++index) {
      const unsigned char* name = nullptr;
      std::size_t size = 0;
      if (X509_NAME_get0_der(X509_get_issuer_name(sk_X509_value(chain, index)), &name, &size) ==
          1) {
        found = load({reinterpret_cast<const char*>(name), size}, store) || found;
      }
    }
    if (!found) load("", store);  // one name can be encoded in several ways
  }

 private:
  struct Root {
    std::string der;
    bool loaded = false;
  };

  bool load(std::string_view name, X509_STORE* store) {
    bool found = false;
    for (Root& root : roots_) {
      if (root.der.find(name) == std::string::npos) continue;
      found = true;
      if (std::exchange(root.loaded, true)) continue;
      const auto* cursor = reinterpret_cast<const unsigned char*>(root.der.data());
      const Certificate certificate(d2i_X509(nullptr, &cursor, std::ssize(root.der)));
      if (certificate) X509_STORE_add_cert(store, certificate.get());
      ERR_clear_error();
    }
    return found;
  }

  std::vector<Root> roots_;
};

// A session keeps its server's parsed chain for life, which can outweigh all the rest of it. So
// sessions with one server share a copy.
class SharedCertificates {
 public:
  void share_chain(X509_STORE_CTX* check) {
    STACK_OF(X509)* chain = X509_STORE_CTX_get0_untrusted(check);
    for (int index = 0; index < sk_X509_num(chain); ++index) {
      X509* own = sk_X509_value(chain, index);
      X509* shared = find_or_keep(own);
      X509_up_ref(shared);
      sk_X509_set(chain, index, shared);
      if (X509_STORE_CTX_get0_cert(check) == own) X509_STORE_CTX_set_cert(check, shared);
      X509_free(own);
    }
  }

 private:
  static constexpr std::size_t kMaxKept = 64;

  X509* find_or_keep(X509* certificate) {
    for (const Certificate& known : kept_) {
      if (X509_cmp(known.get(), certificate) == 0) return known.get();
    }
    if (kept_.size() == kMaxKept) kept_.clear();
    X509_up_ref(certificate);
    return kept_.emplace_back(certificate).get();
  }

  std::vector<Certificate> kept_;
};

}  // namespace

struct TlsInterceptor::State {
  Authority authority;
  LazyRoots roots;
  Context toward_clients;
  Context toward_servers;
  SharedCertificates certificates;

  static int verify_server(X509_STORE_CTX* check, void* self) {
    auto& state = *static_cast<State*>(self);
    state.certificates.share_chain(check);
    state.roots.load_issuers(check);
    return X509_verify_cert(check);
  }

  // Not before the first connection, as the launch waits for the CA.
  void make_contexts() {
    if (toward_servers) return;
    toward_clients = make_context(TLS_server_method());
    SSL_CTX_set_alpn_select_cb(toward_clients.get(), choose_version, nullptr);
    SSL_CTX_set_client_hello_cb(toward_clients.get(), choose_x25519, nullptr);
    // Among strong ciphers the fastest, since these bytes never leave the machine.
    must(SSL_CTX_set_ciphersuites(
        toward_clients.get(),
        "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"));
    SSL_CTX_set_options(toward_clients.get(), SSL_OP_CIPHER_SERVER_PREFERENCE);

    Context context = make_context(TLS_client_method());
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_security_level(context.get(), 2);
    SSL_CTX_set_cert_verify_callback(context.get(), verify_server, this);
    must(X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), X509_V_FLAG_PARTIAL_CHAIN));
    toward_servers = std::move(context);
  }
};

TlsInterceptor::TlsInterceptor() {
  must(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr));
  state_ = std::make_unique<State>(State{});
}

TlsInterceptor::~TlsInterceptor() = default;

std::string TlsInterceptor::make_authority(const std::vector<std::string>& hosts) {
  state_->authority.limit_to(hosts);
  return state_->authority.certificate_der();
}

void TlsInterceptor::trust(std::vector<std::string> roots) {
  state_->roots.add(std::move(roots));
}

std::unique_ptr<TlsSession> TlsInterceptor::pose_as(const std::string& host, int socket,
                                                    std::string_view early, bool speak_http2) {
  state_->make_contexts();
  auto session = std::make_unique<TlsSession>(state_->toward_clients.get(), socket, early);
  must(SSL_use_certificate(session->settings(), state_->authority.certificate_for(host)));
  must(SSL_use_PrivateKey(session->settings(), state_->authority.server_key()));
  must(SSL_set_app_data(session->settings(), speak_http2 ? kHttp2Version : kHttp1Versions));
  SSL_set_accept_state(session->settings());
  return session;
}

std::unique_ptr<TlsSession> TlsInterceptor::connect_to(const std::string& host, int socket,
                                                       bool offer_http2) {
  state_->make_contexts();
  auto session = std::make_unique<TlsSession>(state_->toward_servers.get(), socket, "");
  X509_VERIFY_PARAM* checks = SSL_get0_param(session->settings());
  if (IpAddress::parse(host)) {
    must(X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str()));
  } else {
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    must(X509_VERIFY_PARAM_set1_host(checks, host.data(), host.size()));
    must(SSL_set_tlsext_host_name(session->settings(), host.c_str()));
  }
  const std::string_view versions = offer_http2 ? "\2h2\10http/1.1" : "\10http/1.1";
  must(SSL_set_alpn_protos(session->settings(), bytes_of(versions),
                           static_cast<unsigned>(versions.size())) == 0);
  SSL_set_connect_state(session->settings());
  return session;
}

}  // namespace corral::network
