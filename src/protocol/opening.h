#pragma once

// The first bytes that a client sends.

#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/host_name.h"

namespace corral::protocol {

enum class Protocol { Undecided, Tls, Http, Other };

// Http is anything that a lenient server might take for an HTTP/1 request. Undecided bytes never
// include the end of a request line, so no server can act on them yet.
Protocol recognise(std::string_view bytes);

enum class Parsed { Partly, Whole, Malformed };

struct ClientHello {
  Parsed parsed = Parsed::Partly;
  std::string server_name;  // as sent; empty if there is none
  bool offers_http2 = false;
};

// The hello may be spread over any number of records.
ClientHello read_client_hello(std::string_view bytes);

// Given the body of a hello's supported_groups extension.
bool offers_x25519(std::string_view extension);

enum class TlsAlert : std::uint8_t { AccessDenied = 49, DecodeError = 50, InternalError = 80 };

std::string tls_alert(TlsAlert alert);

inline constexpr char kSocksVersion = 5;

enum class SocksReply : std::uint8_t {
  Connected = 0,
  Failed = 1,
  Denied = 2,
  Unreachable = 4,
  UnknownCommand = 7,
  UnknownAddressType = 8
};

struct SocksMessage {
  Parsed parsed = Parsed::Partly;
  std::size_t size = 0;
  HostPort target;                          // of a request
  std::string password;                     // of a login
  SocksReply refusal = SocksReply::Failed;  // for a request that is Malformed
};

enum class SocksMethod : char { Open = 0, Password = 2 };

// Malformed also stands for a client that does not offer the method, and for any command but
// CONNECT.
SocksMessage read_socks_greeting(std::string_view bytes, SocksMethod method = SocksMethod::Open);
SocksMessage read_socks_login(std::string_view bytes);  // RFC 1929
SocksMessage read_socks_request(std::string_view bytes);

std::string socks_greeting_reply(bool accepted, SocksMethod method = SocksMethod::Open);
std::string socks_login_reply(bool accepted);
std::string socks_reply(SocksReply reply);

}  // namespace corral::protocol
