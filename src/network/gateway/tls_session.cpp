#include <openssl/ssl.h>
#include <sys/socket.h>

#include <cerrno>

#include "network/gateway/openssl.h"

namespace corral::network {

// OpenSSL's view of the socket. Writes never fail, so a session only ever waits to read.
struct TlsSession::Transport {
  static int read(BIO* bio, char* space, int size) {
    TlsSession& session = *static_cast<TlsSession*>(BIO_get_data(bio));
    BIO_clear_retry_flags(bio);
    if (!session.early_.empty()) {
      const std::size_t count = session.early_.copy(space, size);
      session.early_.erase(0, count).shrink_to_fit();
      return static_cast<int>(count);
    }
    const ssize_t count = recv(session.socket_, space, size, 0);
    if (count < 0 && errno == EAGAIN) BIO_set_retry_read(bio);
    session.socket_ended_ = count == 0;
    return static_cast<int>(count);
  }

  static int write(BIO* bio, const char* bytes, int size) {
    static_cast<TlsSession*>(BIO_get_data(bio))->output_.append(bytes, size);
    return size;
  }

  static long control(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
    return command == BIO_CTRL_FLUSH ? 1 : 0;
  }

  static const BIO_METHOD* method() {
    static const BIO_METHOD* const the_method = [] {
      BIO_METHOD* made = must(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "corral"));
      BIO_meth_set_read(made, read);
      BIO_meth_set_write(made, write);
      BIO_meth_set_ctrl(made, control);
      return made;
    }();
    return the_method;
  }
};

TlsSession::TlsSession(SSL_CTX* context, int socket, std::string_view early)
    : session_(must(SSL_new(context)), SSL_free), socket_(socket), early_(early) {
  BIO* bio = must(BIO_new(Transport::method()));
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(session_.get(), bio, bio);
}

bool TlsSession::shake_hands() {
  ERR_clear_error();
  const int result = SSL_do_handshake(session_.get());
  if (result == 1) return true;
  if (SSL_get_error(session_.get(), result) == SSL_ERROR_WANT_READ) return false;
  const long verdict = SSL_get_verify_result(session_.get());
  throw TlsError(verdict == X509_V_OK ? openssl_error() : X509_verify_cert_error_string(verdict));
}

bool TlsSession::chose_http2() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(session_.get(), &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

std::size_t TlsSession::read(std::span<char> space) {
  std::size_t total = 0;
  while (total < space.size() && ending_ == Ending::None) {
    std::size_t count = 0;
    if (SSL_read_ex(session_.get(), space.data() + total, space.size() - total, &count) == 1) {
      total += count;
      continue;
    }
    const int error = SSL_get_error(session_.get(), 0);
    if (error == SSL_ERROR_WANT_READ) break;
    ending_ = error == SSL_ERROR_ZERO_RETURN ? Ending::Clean
              : socket_ended_                ? Ending::Cut
                                             : Ending::Failed;
    ERR_clear_error();
  }
  return total;
}

void TlsSession::write(std::string_view bytes) {
  constexpr std::size_t kRoomForRecordHeaders = 256;
  output_.reserve(output_.size() + bytes.size() + kRoomForRecordHeaders);
  std::size_t count = 0;
  must(SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &count));
}

void TlsSession::close() {
  SSL_shutdown(session_.get());
  ERR_clear_error();
}

}  // namespace corral::network
