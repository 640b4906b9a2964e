#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace corral::network {

template <typename Object>
using CryptoHandle = std::unique_ptr<Object, void (*)(Object*)>;

// Throws "cannot ACTION: OpenSSL's reason" unless the call has worked.
void check_crypto(bool worked, std::string_view action);

// RSASSA-PKCS1-v1_5 with SHA-256.
std::string rs256_signature(std::string_view pem_key, std::string_view text);

}  // namespace corral::network
