#pragma once

// The files that clients read trusted certificates from. A certificate is opaque DER here.

#include <string>
#include <string_view>
#include <vector>

namespace corral::protocol {

// The certificates of a PEM file. Anything else in it, such as a private key, is left behind.
std::vector<std::string> read_pem_certificates(std::string_view text);

std::string write_pem_certificates(const std::vector<std::string>& certificates);

// A PKCS #12 store with no password, the form in which Java ships its own `cacerts`.
std::string write_java_trust_store(const std::vector<std::string>& certificates);

}  // namespace corral::protocol
