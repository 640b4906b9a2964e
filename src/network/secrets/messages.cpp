#include "network/secrets/messages.h"

#include "policy/agent_profile.h"

namespace corral {

auto fields_of(IpAddress& it) {
  return std::tie(it.bytes);
}

auto fields_of(Subnet& it) {
  auto& [address, bits] = it;
  return std::tie(address, bits);
}

}  // namespace corral

namespace corral::policy {

// A structured binding names all members, so a new one that is left out here does not compile.

template <typename Value>
auto fields_of(Setting<Value>& it) {
  return std::tie(it.value, it.origin);
}

auto fields_of(NetworkRule& it) {
  auto& [kind, name, subnet, ports, allow_private, methods, paths, origin, private_ranges_only,
         preset, repository] = it;
  return std::tie(kind, name, subnet, ports, allow_private, methods, paths, origin,
                  private_ranges_only, preset, repository);
}

auto fields_of(Secret& it) {
  auto& [name, hosts, source, words, optional, origin, form, value, environment, lifetime,
         on_demand, plain_http] = it;
  return std::tie(name, hosts, source, words, optional, origin, form, value, environment, lifetime,
                  on_demand, plain_http);
}

auto fields_of(RepositoryName& it) {
  auto& [host, port, path] = it;
  return std::tie(host, port, path);
}

auto fields_of(TokenSource& it) {
  auto& [pattern, kind, words, key_file, user, origin] = it;
  return std::tie(pattern, kind, words, key_file, user, origin);
}

auto fields_of(LoginFields& it) {
  auto& [access_token, refresh_token, id_token, scopes, expires_at, refreshed_at] = it;
  return std::tie(access_token, refresh_token, id_token, scopes, expires_at, refreshed_at);
}

// Of these the broker needs only a part.

auto fields_of(RepositoryGrant& it) {
  return std::tie(it.name, it.origin, it.permissions, it.token);
}

auto fields_of(LoginProfile& it) {
  return std::tie(it.token_url, it.client_id, it.fields, it.variable, it.refused_urls);
}

auto fields_of(AgentKey& it) {
  return std::tie(it.name);
}

auto fields_of(AgentProfile& it) {
  return std::tie(it.name, it.api_hosts, it.keys, it.login, it.origin, it.endpoints.plain_http,
                  it.endpoints.withheld, it.endpoints.login_hosts, it.endpoints.home_files);
}

}  // namespace corral::policy

namespace corral::host {

auto fields_of(Locations& it) {
  return std::tie(it.home, it.project, it.gateway);
}

auto fields_of(LoginStore& it) {
  auto& [file, keychain, account, locks] = it;
  return std::tie(file, keychain, account, locks);
}

auto fields_of(LoginFacts& it) {
  return std::tie(it.profile, it.host, it.own, it.found, it.by_variable);
}

}  // namespace corral::host

namespace corral::network {

auto fields_of(VaultOrder& it) {
  plan::NetworkSpec& spec = it.spec;
  return std::tie(spec.rules.allow, spec.rules.deny, spec.secrets, spec.passed, spec.writable,
                  spec.once_writable, spec.repository, spec.agent, spec.login, it.locations,
                  it.host, it.is_login_in_view);
}

auto fields_of(SecretRoute& it) {
  auto& [placeholder, hosts, plain_http, signs_for_aws, is_renewed] = it;
  return std::tie(placeholder, hosts, plain_http, signs_for_aws, is_renewed);
}

auto fields_of(OwnAddress& it) {
  return std::tie(it.host, it.path);
}

auto fields_of(VaultContents& it) {
  auto& [secrets, own_addresses, placeholders, erased] = it;
  return std::tie(secrets, own_addresses, placeholders, erased);
}

std::string encode_vault_order(const VaultOrder& order) {
  return encode_values(order);
}

std::string encode_vault_answer(const VaultAnswer& answer) {
  return encode_values(answer);
}

std::optional<VaultOrder> decode_vault_order(std::string_view bytes) {
  return decode_value<VaultOrder>(bytes);
}

std::optional<VaultAnswer> decode_vault_answer(std::string_view bytes) {
  return decode_value<VaultAnswer>(bytes);
}

}  // namespace corral::network
