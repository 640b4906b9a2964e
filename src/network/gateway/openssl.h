#pragma once

#include <openssl/err.h>

#include <memory>
#include <string>

#include "network/gateway/tls.h"

namespace corral::network {

template <auto kFree>
struct FreeWith {
  void operator()(auto* object) const { kFree(object); }
};

template <typename Object, auto kFree>
using Owned = std::unique_ptr<Object, FreeWith<kFree>>;

// Takes OpenSSL's latest error off its queue.
inline std::string openssl_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "the connection was cut" : reason;
}

// Passes on the result of a call for which zero or null is failure.
template <typename Result>
Result must(Result result) {
  if (!result) throw TlsError(openssl_error());
  return result;
}

}  // namespace corral::network
