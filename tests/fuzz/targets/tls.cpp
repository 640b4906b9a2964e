// A connection's first bytes, the TLS hello, and certificate files.

#include <algorithm>

#include "base/bytes.h"
#include "protocol/certificate_files.h"
#include "protocol/encoding.h"
#include "protocol/opening.h"
#include "target.h"

namespace corral::fuzz {
namespace {

std::string in_records(const std::vector<std::string_view>& pieces) {
  ByteWriter writer;
  for (const std::string_view piece : pieces) writer.raw("\x16\3\1").sized(piece, 2);
  return writer.bytes();
}

std::string hello_message(std::string_view body) {
  return ByteWriter().raw("\1").sized(body, 3).bytes();
}

std::string hello_body(std::string_view name) {
  const std::string entry = ByteWriter().number(0U, 1).sized(name, 2).bytes();
  ByteWriter extensions;
  extensions.number(43U, 2).sized("\2\3\4", 2);
  extensions.number(0U, 2).sized(ByteWriter().sized(entry, 2).bytes(), 2);
  ByteWriter body;
  body.raw("\3\3" + std::string(32, 'r')).sized("", 1).sized("\x13\1", 2).sized("\0"s, 1);
  return body.sized(extensions.bytes(), 2).bytes();
}

bool same_hello(const protocol::ClientHello& one, const protocol::ClientHello& other) {
  return one.parsed == other.parsed && one.server_name == other.server_name;
}

bool check_hello_records(std::string_view bytes) {
  const protocol::ClientHello whole = protocol::read_client_hello(bytes);
  for (const std::string& start : arrivals_of(bytes)) {
    const protocol::ClientHello early = protocol::read_client_hello(start);
    expect(early.parsed == protocol::Parsed::Partly || same_hello(early, whole),
           "later bytes do not change a verdict");
  }
  expect(whole.parsed == protocol::Parsed::Whole || whole.server_name.empty(),
         "only a hello has a name");
  return whole.parsed == protocol::Parsed::Whole;
}

bool check_hello_body(std::string_view body) {
  const std::string message = hello_message(body.substr(0, 16000));
  const protocol::ClientHello hello = protocol::read_client_hello(in_records({message}));
  expect(hello.parsed != protocol::Parsed::Partly, "a whole message is decided");
  expect(contains(body, hello.server_name), "the name is as sent");
  expect(same_hello(hello, protocol::read_client_hello(in_records(pieces_of(message)))),
         "the cuts between records do not matter");
  return hello.parsed == protocol::Parsed::Whole;
}

bool check_groups(std::string_view extension) {
  const std::string_view list = ByteReader(extension).sized(2);
  bool is_listed = false;
  for (std::size_t at = 0; at < list.size(); at += 2) is_listed |= list.substr(at, 2) == "\0\35"s;
  expect(protocol::offers_x25519(extension) == is_listed,
         "a group counts only as a whole entry of the list");
  return is_listed;
}

bool check_opening(std::string_view bytes) {
  const protocol::Protocol whole = protocol::recognise(bytes);
  for (const std::string& start : arrivals_of(bytes)) {
    const protocol::Protocol early = protocol::recognise(start);
    expect(early == protocol::Protocol::Undecided || early == whole,
           "later bytes do not change a verdict");
  }
  const std::size_t first = std::min(bytes.find_first_not_of("\r\n \t\v\f"), bytes.size());
  expect(whole != protocol::Protocol::Undecided || !contains(bytes.substr(first), "\n"),
         "undecided bytes hold no whole line");
  return whole == protocol::Protocol::Http || whole == protocol::Protocol::Tls;
}

bool check_pem(std::string_view text) {
  const std::vector<std::string> certificates = protocol::read_pem_certificates(text);
  expect(protocol::read_pem_certificates(protocol::write_pem_certificates(certificates)) ==
             certificates,
         "certificates survive being written");
  const std::string store = protocol::write_java_trust_store(certificates);
  for (const std::string& each : certificates) expect(contains(store, each), "Java gets each");
  return !certificates.empty();
}

bool check_base64(std::string_view text) {
  expect(protocol::from_base64(protocol::to_base64(text)) == text, "base64 comes back");
  expect(protocol::from_base64(protocol::to_base64_url(text)) == text, "base64url comes back");
  const std::optional<std::string> bytes = protocol::from_base64(text);
  expect(!bytes || bytes->size() <= text.size() * 3 / 4, "four digits give three bytes");
  return bytes.has_value();
}

Target tls_target() {
  const std::string message = hello_message(hello_body("example.com"));
  return {{{'r', check_hello_records, {in_records({message}), in_records(pieces_of(message))}},
           {'b', check_hello_body, {hello_body("example.com")}},
           {'g', check_groups, {"\0\4\0\27\0\35"s}},
           {'o', check_opening, {"GET / HTTP/1.1\r\n", "\r\n get\t/ http/1.0\n", "\x16\3\1"}},
           {'p',
            check_pem,
            {"note\n" + protocol::write_pem_certificates({"one", std::string(60, '2')})}},
           {'6', check_base64, {"YWJj ZA==\n", "-_8"}}},
          {"\x16\3\1", "\0\0\0\6\0\4\0\0\1a"s, "PRI * HTTP/2.0\r\n", " HTTP/1.1\r\n",
           "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"}};
}

const bool kHasTls = add_target("tls", tls_target);

}  // namespace
}  // namespace corral::fuzz
