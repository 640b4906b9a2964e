#include "network/gateway/authority.h"

#include <fmt/format.h>
#include <openssl/ec.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "base/address.h"
#include "base/text.h"

namespace corral::network {
namespace {

constexpr long kSecondsPerDay = 86400;
constexpr long kValidDays = 365;
constexpr std::size_t kMaxIssuedKept = 256;

PrivateKey make_key() {
  return PrivateKey(must(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")));
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  must(RAND_bytes(reinterpret_cast<unsigned char*>(&number), sizeof number) == 1);
  return number;
}

// The subject has no common name, which a verifier might hold against the name constraints.
Certificate begin_certificate(const std::string& subject, EVP_PKEY* key) {
  Certificate certificate(must(X509_new()));
  X509* raw = certificate.get();
  must(X509_set_version(raw, X509_VERSION_3));
  must(ASN1_INTEGER_set_uint64(X509_get_serialNumber(raw), random_number() | 1));
  must(X509_gmtime_adj(X509_getm_notBefore(raw), -kSecondsPerDay));
  must(X509_gmtime_adj(X509_getm_notAfter(raw), kValidDays * kSecondsPerDay));
  const Owned<X509_NAME, X509_NAME_free> name(must(X509_NAME_new()));
  must(X509_NAME_add_entry_by_txt(name.get(), "O", MBSTRING_ASC,
                                  reinterpret_cast<const unsigned char*>(subject.c_str()), -1, -1,
                                  0));
  must(X509_set_subject_name(raw, name.get()));
  must(X509_set_pubkey(raw, key));
  return certificate;
}

void sign(X509* certificate, X509* issuer, EVP_PKEY* issuer_key,
          const std::vector<std::pair<int, std::string>>& extensions) {
  must(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    if (value.empty()) continue;
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        must(X509V3_EXT_nconf_nid(nullptr, &context, id, value.c_str())));
    must(X509_add_ext(certificate, extension.get(), -1));
  }
  must(X509_sign(certificate, issuer_key, EVP_sha256()));
}

std::string address_and_mask(Subnet subnet) {
  IpAddress mask;
  for (int bit = 0; bit < subnet.prefix_bits; ++bit) {
    mask.bytes[bit / 8] = static_cast<std::uint8_t>(mask.bytes[bit / 8] | 0x80 >> bit % 8);
  }
  if (subnet.address.is_v4()) mask = IpAddress::v4(mask.v4_number());
  return fmt::format("{}/{}", subnet.address.text(), mask.text());
}

// A kind of name with no constraint would be free, so each kind gets one.
std::string name_constraints(const std::vector<std::string>& hosts) {
  if (std::ranges::count(hosts, "*") > 0) return {};
  std::vector<std::string> parts = {"critical", "permitted;DNS:invalid"};
  bool has_address = false;
  for (const std::string& host : hosts) {
    if (const std::optional<Subnet> subnet = Subnet::parse(host)) {
      parts.push_back("permitted;IP:" + address_and_mask(*subnet));
      has_address = true;
      continue;
    }
    parts.push_back("permitted;DNS:" + host.substr(host.starts_with("*.") ? 2 : 0));
    if (host == "localhost") {
      parts.push_back("permitted;IP:" + address_and_mask(Subnet::parse("127.0.0.1").value()));
      parts.push_back("permitted;IP:" + address_and_mask(Subnet::parse("::1").value()));
      has_address = true;
    }
  }
  if (!has_address) parts.emplace_back("excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
  return join(parts, ",");
}

std::string alternative_names(const std::string& host) {
  if (host == "localhost") return "DNS:localhost,IP:127.0.0.1,IP:::1";
  return (IpAddress::parse(host) ? "IP:" : "DNS:") + host;
}

}  // namespace

Authority::Authority()
    : key_(make_key()),
      certificate_(
          begin_certificate(fmt::format("corral CA {:016x}", random_number()), key_.get())) {}

void Authority::limit_to(const std::vector<std::string>& hosts) {
  sign(certificate_.get(), certificate_.get(), key_.get(),
       {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {NID_name_constraints, name_constraints(hosts)}});
}

std::string Authority::certificate_der() const {
  std::string bytes(std::max(0, i2d_X509(certificate_.get(), nullptr)), '\0');
  auto* cursor = reinterpret_cast<unsigned char*>(bytes.data());
  must(!bytes.empty() && i2d_X509(certificate_.get(), &cursor) > 0);
  return bytes;
}

X509* Authority::certificate_for(const std::string& host) {
  if (const auto found = issued_.find(host); found != issued_.end()) return found->second.get();
  if (issued_.size() == kMaxIssuedKept) issued_.clear();
  if (!server_key_) server_key_ = make_key();
  Certificate certificate = begin_certificate("corral gateway", server_key_.get());
  sign(certificate.get(), certificate_.get(), key_.get(),
       {{NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
        {NID_subject_alt_name, alternative_names(host)}});
  return (issued_[host] = std::move(certificate)).get();
}

}  // namespace corral::network
