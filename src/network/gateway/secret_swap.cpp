#include "network/gateway/secret_swap.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "network/gateway/aws_signing.h"
#include "network/gateway/request_checks.h"
#include "protocol/credentials.h"

namespace corral::network {
namespace {

struct FetchedSecret {
  const protocol::wire::SecretUse& use;
  protocol::wire::SecretValue secret;
};

void add_scrubbed_forms(const FetchedSecret& fetched, std::vector<std::string>& forms) {
  std::vector<std::string> values = fetched.secret.earlier;
  values.push_back(fetched.secret.value);
  for (const std::string& value : values) {
    if (!fetched.use.signs_for_aws) {
      std::ranges::move(protocol::forms_of(value), std::back_inserter(forms));
      continue;
    }
    for (const std::string_view part : split(value, ' ')) forms.emplace_back(part);
  }
}

void check_secret_use(const Connection& connection, const protocol::HttpHead& request,
                      const protocol::wire::SecretUse& use) {
  if (!connection.server.is_tls() && !use.plain_http) {
    throw Refusal(Refusal::Cause::Policy, "a secret is sent only over TLS: use https");
  }
  refuse_echo(request, "the secret");
  const protocol::RequestTarget target =
      protocol::RequestTarget::parse(request.target).value_or(protocol::RequestTarget{});
  if (!rule_allowing(request, target, use.rules)) {
    throw Refusal(Refusal::Cause::Policy,
                  fmt::format("{} is not for this method and path", excerpt(use.placeholder)));
  }
}

// Returns those that it used. AWS keys are never swapped in, as their secret half is never sent.
std::vector<const FetchedSecret*> put_secrets(protocol::HttpHead& request,
                                              const std::vector<FetchedSecret>& all) {
  const std::optional<protocol::AwsCredential> asked = protocol::AwsCredential::of(request);
  const FetchedSecret* signer = nullptr;
  std::vector<protocol::Swap> swaps;
  std::vector<const FetchedSecret*> owners;
  for (const FetchedSecret& fetched : all) {
    if (!fetched.use.signs_for_aws) {
      swaps.push_back({fetched.use.placeholder, fetched.secret.value});
      owners.push_back(&fetched);
    } else if (asked && asked->key_id == fetched.use.placeholder) {
      signer = &fetched;
      request.remove("authorization");
      request.remove("x-amz-security-token");
    }
  }
  if (const std::string foreign = protocol::swap_credentials(request, swaps); !foreign.empty()) {
    throw Refusal(Refusal::Cause::Policy,
                  fmt::format("{} holds a credential that is not this run's; send {} in a header",
                              excerpt(foreign), excerpt(all.front().use.placeholder)));
  }
  std::vector<const FetchedSecret*> used;
  for (std::size_t index = 0; index < swaps.size(); ++index) {
    if (swaps[index].used) used.push_back(owners[index]);
  }
  if (signer != nullptr) {
    sign_for_aws(request, asked.value(), signer->secret.value);
    used.push_back(signer);
  }
  return used;
}

}  // namespace

Task<std::vector<std::string>> swap_secrets(Connection& connection, protocol::HttpHead& request,
                                            std::vector<protocol::wire::SecretRejected>& sent) {
  std::vector<FetchedSecret> all;
  std::vector<std::string> forms;
  for (const protocol::wire::SecretUse& use : connection.order.secret_uses) {
    protocol::wire::SecretValue secret = co_await connection.fetch_secret(use.placeholder);
    if (secret.value.empty()) continue;
    all.push_back({use, std::move(secret)});
    add_scrubbed_forms(all.back(), forms);
  }
  if (all.empty()) co_return forms;
  for (const FetchedSecret* used : put_secrets(request, all)) {
    check_secret_use(connection, request, used->use);
    sent.push_back({connection.order.id, used->use.placeholder, used->secret.generation});
  }
  limit_for_secret_host(request);
  co_return forms;
}

}  // namespace corral::network
