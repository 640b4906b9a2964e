#pragma once

// The two TLS sessions of a connection that is opened. OpenSSL's headers stay out of this one.

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

struct ssl_st;
struct ssl_ctx_st;

namespace corral::network {

class TlsError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// It reads its socket directly, and leaves what is to be sent in output(). All throw TlsError.
class TlsSession {
 public:
  enum class Ending {
    None,
    Clean,
    Cut,     // the peer closed its socket without close_notify, as many servers do
    Failed,  // by a reset, an alert or a damaged record
  };

  // `early` was read from the socket before the session began.
  TlsSession(ssl_ctx_st* context, int socket, std::string_view early);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession() = default;

  // To be set up before the handshake.
  ssl_st* settings() { return session_.get(); }

  // False if more must arrive first.
  bool shake_hands();
  // Returns 0 if more must arrive first, or at the end.
  std::size_t read(std::span<char> space);
  void write(std::string_view bytes);
  void close();

  std::string& output() { return output_; }
  [[nodiscard]] bool chose_http2() const;
  [[nodiscard]] Ending ending() const { return ending_; }

 private:
  struct Transport;

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
  int socket_;
  std::string early_;
  std::string output_;
  bool socket_ended_ = false;
  Ending ending_ = Ending::None;
};

// The run's CA, whose key never leaves this process, and the roots that servers must chain to.
class TlsInterceptor {
 public:
  TlsInterceptor();
  TlsInterceptor(const TlsInterceptor&) = delete;
  TlsInterceptor& operator=(const TlsInterceptor&) = delete;
  ~TlsInterceptor();

  // Before all else. `hosts` are as in wire::MakeAuthority. Gives the certificate.
  std::string make_authority(const std::vector<std::string>& hosts);  // DER
  void trust(std::vector<std::string> roots);

  // Both sides speak the same version of HTTP: the server is offered HTTP/2 if the client offers
  // it, and the client then gets what the server chose.
  std::unique_ptr<TlsSession> connect_to(const std::string& host, int socket, bool offer_http2);
  std::unique_ptr<TlsSession> pose_as(const std::string& host, int socket, std::string_view early,
                                      bool speak_http2);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace corral::network
