#pragma once

// The two TLS sessions of a connection that is opened. OpenSSL's headers stay out of this one.

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/packed_session.h"

namespace corral {

class TlsError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// It reads its socket directly, and leaves what is to be sent in output(). All throw TlsError.
class TlsSession {
 public:
  enum class Ending { None, Clean, Cut };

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
  [[nodiscard]] Ending ending() const { return ending_; }

 private:
  struct Transport;

  PackedSession session_;
  int socket_;
  std::string early_;
  std::string output_;
  Ending ending_ = Ending::None;
};

// The run's CA, whose key never leaves this process, and the roots that servers must chain to.
class TlsOpener {
 public:
  // `hosts` are as in wire::MakeAuthority.
  explicit TlsOpener(const std::vector<std::string>& hosts);
  TlsOpener(const TlsOpener&) = delete;
  TlsOpener& operator=(const TlsOpener&) = delete;
  ~TlsOpener();

  [[nodiscard]] std::string authority_certificate() const;  // DER
  void trust(std::vector<std::string> roots);

  std::unique_ptr<TlsSession> pose_as(const std::string& host, int socket, std::string_view early);
  std::unique_ptr<TlsSession> connect_to(const std::string& host, int socket);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace corral
