#include "agent/endpoints/pairing.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/login_file.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "policy/glob.h"
#include "protocol/credentials.h"
#include "protocol/encoding.h"
#include "protocol/request_target.h"

namespace corral::agent {
namespace {

// No message quotes it, as a URL may hold a credential.
protocol::RequestTarget parse_base_url(const UserValue& url) {
  const std::size_t start = url.text.find("://") + 3;
  if (url.text.find('@') < url.text.find('/', start)) {
    throw policy::error_at(url.origin,
                           "the endpoint's URL holds a password, which would enter the sandbox",
                           {{"fix", "take it out, and give it as the agent's key or as a header"}});
  }
  std::optional<protocol::RequestTarget> target = protocol::RequestTarget::parse(url.text);
  if (!target || !target->authority) {
    throw policy::error_at(url.origin, "the endpoint is not an http:// or https:// URL",
                           {{"for example", "https://llm.example.com"}});
  }
  protocol::HostPort& server = *target->authority;
  if (server.port == 0) server.port = target->is_https ? 443 : 80;
  if (server.host == "0.0.0.0") server.host = "localhost";  // as servers print their address
  return std::move(*target);
}

std::string as_path_pattern(std::string path) {
  while (path.ends_with('/')) path.pop_back();
  for (const std::string_view sign : {"\\", "*", "?", "["}) {
    replace_all(path, sign, protocol::percent_encode(sign));
  }
  return path;
}

}  // namespace

Service Service::at(const UserValue& url, const policy::Names& paths,
                    const policy::Names& methods) {
  const protocol::RequestTarget target = parse_base_url(url);
  policy::Origin origin = url.origin;
  origin.layer = policy::Origin::Layer::Agent;
  policy::NetworkRule rule = policy::parse_network_rule(target.authority->text(), origin);
  // A company's gateway, or its private link to a cloud, is often at a private address.
  rule.allow_private = rule.kind == policy::NetworkRule::Kind::Name;
  rule.methods.assign(methods.begin(), methods.end());
  for (const std::string_view path : paths) {
    rule.paths.push_back(as_path_pattern(target.path).append(path));
  }
  return {{std::move(rule)}, !target.is_https};
}

Service& Service::add(const Service& other) {
  rules.insert(rules.end(), other.rules.begin(), other.rules.end());
  plain_http = plain_http || other.plain_http;
  return *this;
}

bool Service::is_at(std::string_view host) const {
  return std::ranges::all_of(
      rules, [&](const policy::NetworkRule& rule) { return rule.matches(host, 443); });
}

UserValue url_around(std::string_view before, const UserValue& name, std::string_view after) {
  if (!is_word_with(name.text, "-")) {
    throw policy::error_at(name.origin,
                           policy::in_quotes(name.text) + " cannot be part of a host's name",
                           {{"fix", "give the name alone, in letters, digits and -"}});
  }
  return {fmt::format("https://{}{}{}", before, name.text, after), name.origin};
}

std::string as_secret_name(std::string_view text) {
  std::string name;
  for (const char letter : text) {
    const bool is_small = letter >= 'a' && letter <= 'z';
    name += is_small                  ? static_cast<char>(letter - 'a' + 'A')
            : is_alphanumeric(letter) ? letter
                                      : '_';
  }
  return name;
}

void Pairing::reach(const Service& service) {
  std::ranges::copy(service.rules, std::back_inserter(profile_.api_hosts));
}

void Pairing::leave_makers_hosts(const policy::Names& hosts) {
  profile_.endpoints.login_hosts = profile_.api_hosts;
  profile_.login_hosts.clear();
  std::erase_if(profile_.api_hosts, [&](const policy::NetworkRule& rule) {
    return std::ranges::count(hosts, rule.name) > 0;
  });
  for (const policy::AgentKey& key : profile_.keys) {
    if (key.hosts.empty()) profile_.endpoints.withheld.insert(key.name);
  }
}

bool Pairing::is_bound(const std::string& name) const {
  return std::ranges::count(bound_, name) > 0;
}

void Pairing::bind(const std::string& name, const Service& service) {
  auto key = std::ranges::find(profile_.keys, name, &policy::AgentKey::name);
  if (key == profile_.keys.end()) key = profile_.keys.insert(key, {name});
  if (!is_bound(name)) key->hosts.clear();
  bound_.push_back(name);
  std::ranges::copy(service.rules, std::back_inserter(key->hosts));
  profile_.endpoints.withheld.erase(name);
  if (service.plain_http) profile_.endpoints.plain_http.insert(name);
}

void Pairing::bind(const std::string& name, policy::Secret source, const Service& service) {
  bind(name, service);
  profile_.endpoints.variables.erase(name);
  profile_.endpoints.sources.insert_or_assign(name, std::move(source));
}

void Pairing::bind_login(const Service& service) {
  profile_.endpoints.login_hosts = service.rules;
  if (service.plain_http) profile_.endpoints.plain_http.insert(access_placeholder());
}

// A secret's file is hidden inside, which suits only those of the profile. Another must stay in its
// place, as an edited copy.
policy::Secret Pairing::source_of(const std::string& name, const UserValue& value) const {
  policy::Secret source{.words = {value.variable.empty() ? name : value.variable},
                        .origin = value.origin,
                        .value = value.text};
  const auto is_its_file = [&](const std::string& path) {
    return settings_.home().locate(path) == value.file;
  };
  if (std::ranges::any_of(profile_.settings, is_its_file) || name_of(value.file) == ".env") {
    source.source = policy::Secret::Source::File;
    source.words = {value.file};
  }
  return source;
}

bool Pairing::bind_value(const std::string& name, const UserValue& value, const Service& service) {
  if (!value) return false;
  bind(name, source_of(name, value), service);
  edit(value, policy::placeholder_for(name));
  return true;
}

bool Pairing::bind_variable(const std::string& name, const Service& service) {
  return bind_value(name, settings_.variable(name), service);
}

std::string Pairing::bind_header(std::string_view header, const UserValue& value,
                                 const Service& service) {
  if (!value || !protocol::is_credential_header(header)) return value.text;
  const std::size_t start = value.text.find(' ') + 1;  // after a scheme, if it has one
  std::string name = value.variable.empty() ? "HEADER_" + as_secret_name(header) : value.variable;
  while (value.variable.empty() && is_bound(name)) name += '_';
  policy::Secret source = source_of(name, value);
  source.value = value.text.substr(start);
  bind(name, std::move(source), service);
  return value.text.substr(0, start) + policy::placeholder_for(name);
}

policy::Secret Pairing::command(std::vector<std::string> words,
                                const policy::Origin& origin) const {
  policy::Secret source{
      .source = policy::Secret::Source::Command, .words = std::move(words), .origin = origin};
  for (const auto& [name, value] : settings_.variables()) {
    if (!value.file.empty()) source.environment[name] = value.text;
  }
  return source;
}

void Pairing::set(const std::string& name, const std::string& text) {
  profile_.endpoints.variables[name] = text;
  edit(settings_.variable(name), text);
}

void Pairing::carry(const policy::Names& names) {
  for (const auto& [name, value] : settings_.variables()) {
    const auto matches = [&, &variable = name](std::string_view pattern) {
      return policy::matches_name(pattern, variable);
    };
    if (value && std::ranges::any_of(names, matches)) set(name, value.text);
  }
}

void Pairing::withhold(const policy::Names& names) {
  for (const std::string_view name : names) {
    profile_.endpoints.withheld.emplace(name);
    edit(settings_.variable(std::string(name)), Json());
  }
}

void Pairing::edit(const UserValue& where, const Json& value) {
  if (where.field.empty() || where.file.empty()) return;
  profile_.endpoints.edits.push_back({where.file, where.field, value.compact()});
}

void Pairing::note_unfollowed(const SettingsSource& file, const std::vector<FieldPath>& fields,
                              const std::string& fix) {
  if (!file.is_doubtful) return;
  for (const FieldPath& field : fields) {
    const Json value = field_at(file.document, field);
    if (value.is_null() || value.text() == settings_.variable(field.back()).text) continue;
    profile_.endpoints.unfollowed.push_back(
        {fmt::format("{} in {}, which a sandbox can write", field.back(), file.origin.text()),
         fix});
    return;
  }
}

}  // namespace corral::agent
