#include "network/gateway/aws_signing.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>

#include "base/text.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxSignedBodyBytes = 64 << 20;
constexpr std::string_view kBodyHashHeader = "x-amz-content-sha256";

using Sha256 = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

std::string in_hexadecimal(const Sha256& digest) {
  std::string text;
  for (const unsigned char byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

void check_signing(bool worked) {
  if (!worked) throw Refusal(Refusal::Cause::Server, "OpenSSL could not sign it");
}

std::string sha256_of(std::string_view text) {
  Sha256 digest{};
  check_signing(
      EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1);
  return in_hexadecimal(digest);
}

template <typename Key>
Sha256 hmac_of(const Key& key, std::string_view text) {
  Sha256 digest{};
  check_signing(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                     reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                     digest.data(), nullptr) != nullptr);
  return digest;
}

class AwsBodyFilter final : public RequestFilter {
 public:
  Task<std::optional<OwnAnswer>> judge(FilteredRequest& request,
                                       FilteredServer& /*server*/) override {
    if (request.rule && protocol::AwsCredential::of(request.head)) {
      co_await request.body.read_whole(kMaxSignedBodyBytes);
      request.head.remove(kBodyHashHeader);
      request.head.set(kBodyHashHeader, sha256_of(request.body.content()));
    }
    co_return std::nullopt;
  }
};

}  // namespace

std::unique_ptr<RequestFilter> make_aws_body_filter() {
  return std::make_unique<AwsBodyFilter>();
}

void sign_for_aws(protocol::HttpHead& request, const protocol::AwsCredential& asked,
                  std::string_view keys) {
  // The same keys may run a whole account, and a company's gateway may lead to any service.
  if (asked.service != "bedrock" && asked.service != "bedrock-mantle") {
    throw Refusal(Refusal::Cause::Policy,
                  "the AWS keys sign only for Bedrock, and not for " + excerpt(asked.service));
  }
  if (request.count("x-amz-date") != 1 || request.count(kBodyHashHeader) != 1) {
    throw Refusal(Refusal::Cause::Malformed, "a signed request needs one X-Amz-Date");
  }
  const std::vector<std::string_view> parts = split(keys, ' ');
  if (parts.size() > 2) request.set("x-amz-security-token", parts[2]);
  const protocol::AwsCanonicalRequest canonical =
      protocol::aws_canonical_request(request, *request.find(kBodyHashHeader));
  const std::string text =
      fmt::format("{}\n{}\n{}\n{}", protocol::kAwsAlgorithm, *request.find("x-amz-date"),
                  asked.scope(), sha256_of(canonical.text));
  Sha256 key = hmac_of(fmt::format("AWS4{}", parts.at(1)), asked.date);
  key = hmac_of(hmac_of(hmac_of(key, asked.region), asked.service), "aws4_request");
  request.set("authorization",
              fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}",
                          protocol::kAwsAlgorithm, parts.at(0), asked.scope(),
                          canonical.signed_headers, in_hexadecimal(hmac_of(key, text))));
}

}  // namespace corral::network
