#pragma once

// The texts of AWS Signature Version 4, for services other than S3.

#include <optional>
#include <string>
#include <string_view>

#include "protocol/http.h"

namespace corral::protocol {

inline constexpr std::string_view kAwsAlgorithm = "AWS4-HMAC-SHA256";

// The Credential in a request's Authorization header.
struct AwsCredential {
  std::string key_id;
  std::string date;
  std::string region;
  std::string service;

  static std::optional<AwsCredential> of(const HttpHead& request);
  [[nodiscard]] std::string scope() const;
};

struct AwsCanonicalRequest {
  std::string text;
  std::string signed_headers;  // Host, Content-Type and those of Amazon's own
};

AwsCanonicalRequest aws_canonical_request(const HttpHead& request, std::string_view body_hash);

}  // namespace corral::protocol
