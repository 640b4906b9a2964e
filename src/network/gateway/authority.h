#pragma once

#include <openssl/x509.h>

#include <map>
#include <string>
#include <vector>

#include "network/gateway/openssl.h"

namespace corral::network {

using Certificate = Owned<X509, X509_free>;
using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;

// A CA for one run, limited by name constraints to the hosts that it is made for.
class Authority {
 public:
  // Makes the key, which takes most of the time. It has no certificate until limit_to().
  Authority();
  void limit_to(const std::vector<std::string>& hosts);

  [[nodiscard]] std::string certificate_der() const;

  // Valid until the next call. All are for server_key().
  X509* certificate_for(const std::string& host);
  [[nodiscard]] EVP_PKEY* server_key() const { return server_key_.get(); }

 private:
  PrivateKey key_;
  Certificate certificate_;
  PrivateKey server_key_;
  std::map<std::string, Certificate> issued_;
};

}  // namespace corral::network
