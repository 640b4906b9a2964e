#include "network/broker/crypto.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "base/error.h"

namespace corral::network {

void check_crypto(bool worked, std::string_view action) {
  if (worked) return;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  throw Error(fmt::format("cannot {}: {}", action,
                          reason != nullptr ? reason : "the connection was cut or timed out"));
}

std::string rs256_signature(std::string_view pem_key, std::string_view text) {
  const CryptoHandle<BIO> pem(BIO_new_mem_buf(pem_key.data(), static_cast<int>(pem_key.size())),
                              BIO_free_all);
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  const CryptoHandle<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(pem.get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free);
  if (!key || EVP_PKEY_is_a(key.get(), "RSA") != 1) {
    throw Error("it is not an RSA private key in PEM form without a passphrase");
  }
  const CryptoHandle<EVP_MD_CTX> digest(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(key.get()), '\0');
  std::size_t size = signature.size();
  check_crypto(
      digest && EVP_DigestSignInit(digest.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
          EVP_DigestSign(digest.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                         reinterpret_cast<const unsigned char*>(text.data()), text.size()) == 1,
      "sign");
  signature.resize(size);
  return signature;
}

}  // namespace corral::network
