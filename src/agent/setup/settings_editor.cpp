#include "agent/setup/settings_editor.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/masking.h"
#include "agent/setup/credentials.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "policy/glob.h"
#include "policy/presets.h"
#include "protocol/encoding.h"
#include "protocol/host_name.h"

namespace corral::agent {
namespace {

constexpr std::size_t kAbsent = std::string_view::npos;
constexpr int kMostTokensOfTool = 32;

// Patterns for a setting's name, in lower case and without signs.
constexpr std::string_view kRegistryNames =
    "*registry *registryserver *index *url *findlinks *pypimirror goproxy";
constexpr std::string_view kNotRegistryNames = "*publish* init* *checkurl *proxyurl";
constexpr std::string_view kProxyNames =
    "proxy *configproxy pipproxy yarnproxy *httpproxy* *httpsproxy* *confignoproxy noproxy proxies";
constexpr std::string_view kAuthorityNames =
    "ca cert *configca pipcert *cafile *cafilepath *cainfo *truststore";
constexpr std::string_view kClientKeyNames =
    "*certfile *keyfile *clientcert *certfilepath *keyfilepath *tokenhelper privatekey";
constexpr std::string_view kConfigFileNames = "*userconfig *globalconfig *configfile";
constexpr std::string_view kFolderNames =
    "*cache *dir *folder *tmp *prefix localrepository gopath gobin";

std::string bare_name(std::string_view name) {
  std::string letters = lowercase(name);
  std::erase_if(letters, [](char letter) { return !is_alphanumeric(letter); });
  return letters;
}

bool is_named(const ToolSetting& setting, std::string_view patterns) {
  return matches_any_name(patterns, bare_name(setting.name));
}

// The http and https URLs in a value such as "corp=sparse+https://a/,direct".
std::vector<std::string> urls_in(std::string_view value) {
  std::vector<std::string> urls;
  for (std::size_t at = 0; (at = value.find("http", at)) != kAbsent; ++at) {
    const std::string_view url = value.substr(at, value.find_first_of(" \t\n,|", at) - at);
    if (!url.starts_with("http://") && !url.starts_with("https://")) continue;
    remove_url_logins(urls.emplace_back(url));
    at += url.size() - 1;
  }
  return urls;
}

// npm names a registry as "//host/path/:", with no scheme.
std::optional<policy::NetworkRule> host_of_url(std::string_view url) {
  const std::string_view rest = url.substr(std::min(url.find("//") + 2, url.size()));
  std::optional<protocol::HostPort> host =
      protocol::HostPort::parse(rest.substr(0, rest.find_first_of("/?#")));
  if (!host) return std::nullopt;
  if (host->port == 0) host->port = url.starts_with("http:") ? 80 : 443;
  const bool is_plain_name =
      host->port == 443 && host->host != "localhost" && !IpAddress::parse(host->host);
  try {
    return policy::parse_network_rule(is_plain_name ? host->host : host->text(),
                                      {policy::Origin::Layer::User, "your set-up"});
  } catch (const Error&) {
    return std::nullopt;
  }
}

// The nearest setting of that name in the setting's own table or, if asked, in one around it.
const ToolSetting* neighbour(const ToolSetting& setting, const std::vector<ToolSetting>& all,
                             std::string_view names, bool around = false) {
  const ToolSetting* nearest = nullptr;
  for (const ToolSetting& other : all) {
    const bool is_near =
        around ? std::ranges::mismatch(other.section, setting.section).in1 == other.section.end()
               : other.section == setting.section;
    if (is_near && is_named(other, names) &&
        (nearest == nullptr || other.section.size() >= nearest->section.size())) {
      nearest = &other;
    }
  }
  return nearest;
}

// The name that ties a registry to a token that is kept elsewhere: Maven's id, cargo's and uv's
// name, or what CARGO_REGISTRIES_CORP_INDEX or corpUrl has in common with its token's name.
std::string registry_id(const ToolSetting& setting, const std::vector<ToolSetting>& all) {
  const std::vector<std::string>& section = setting.section;
  if (section.size() == 2 && section[0] == "registries") return bare_name(section[1]);
  if (section.size() > 1) {
    const ToolSetting* id = neighbour(setting, all, "id", true);
    if (id == nullptr) id = neighbour(setting, all, "name");
    return id == nullptr ? "" : bare_name(id->value);
  }
  std::string id = bare_name(setting.name);
  for (const std::string_view start : {"cargoregistries", "uvindex"}) {
    if (id.starts_with(start)) id.erase(0, start.size());
  }
  for (const std::string_view end : {"index", "url", "token", "password"}) {
    if (id.ends_with(end)) return id.substr(0, id.size() - end.size());
  }
  return {};
}

bool is_header_value(const ToolSetting& setting) {
  return setting.name == "value" && std::ranges::count(setting.section, "httpHeaders") > 0;
}

struct VariableReference {
  std::string written;
  std::string name;
};

// ${NAME} with npm's "?" or Yarn's default, and Maven's ${env.NAME}.
std::vector<VariableReference> variable_references(std::string_view value) {
  std::vector<VariableReference> references;
  for (std::size_t at = 0; (at = value.find("${", at)) != kAbsent; at += 2) {
    const std::size_t end = value.find('}', at);
    if (end == kAbsent) break;
    std::string_view name = value.substr(at + 2, end - at - 2);
    if (name.starts_with("env.")) name.remove_prefix(4);
    references.push_back({std::string(value.substr(at, end + 1 - at)),
                          std::string(name.substr(0, name.find_first_of("?:-")))});
  }
  return references;
}

}  // namespace

void PackageSettingsEditor::edit(Settings& settings, bool was_writable) {
  std::vector<ToolSetting*> open;
  for (ToolSetting& setting : settings) {
    if (is_given_by_policy(setting.value)) {
      // It stays a reference, but the text around it may hold a password.
      setting.value = mask_credentials(setting.value).text;
      continue;
    }
    expand_variables(setting, was_writable);
    open.push_back(&setting);
  }
  for (const ToolSetting& setting : settings) note_registries(setting, settings);
  const Settings original = settings;
  for (ToolSetting* setting : open) {
    if (setting->is_dropped || is_for_host_only(*setting)) {
      setting->is_dropped = true;
    } else if (is_credential_setting(setting->name, setting->value) || is_header_value(*setting)) {
      edit_credential(*setting, original);
    } else {
      edit_value(*setting, was_writable);
    }
  }
}

// With --secret or --env the user has chosen what the variable is inside.
bool PackageSettingsEditor::is_given_by_policy(const std::string& value) const {
  return std::ranges::any_of(variable_references(value), [&](const VariableReference& reference) {
    const auto is_passed = [&](const policy::Setting<std::string>& pattern) {
      return pattern.origin.layer != policy::Origin::Layer::Default &&
             policy::matches_name(pattern.value, reference.name);
    };
    return std::ranges::count(policy_.secrets, reference.name, &policy::Secret::name) > 0 ||
           policy_.env.set.contains(reference.name) ||
           std::ranges::any_of(policy_.env.pass, is_passed);
  });
}

// The variables stay outside. A file that a sandbox could have written must not read any of them.
void PackageSettingsEditor::expand_variables(ToolSetting& setting, bool was_writable) {
  for (const VariableReference& reference : variable_references(setting.value)) {
    const std::string value = files_.variable(reference.name);
    if (value.empty() || reference.name == "HOME") continue;
    const bool is_secret = is_credential_setting(reference.name, value);
    const bool has_use_for_secret = is_credential_setting(setting.name, value) ||
                                    is_header_value(setting) ||
                                    setting.value.find(reference.written + "@") != kAbsent;
    if ((was_writable && !policy::matches_name("XDG_*_HOME", reference.name)) ||
        (is_secret && !has_use_for_secret)) {
      leave_behind("$" + reference.name, "--env " + shell_quote(reference.name));
      setting.is_dropped = is_credential_setting(setting.name, value);
      continue;
    }
    replace_all(setting.value, reference.written, value);
  }
}

void PackageSettingsEditor::note_registries(const ToolSetting& setting, const Settings& all) {
  if (!is_named(setting, kRegistryNames) || is_named(setting, kNotRegistryNames)) return;
  for (const std::string& url : urls_in(setting.value)) {
    urls_.push_back(url);
    note_registry(url, false);
    // uv's variables give the name as in "corp=https://...".
    const std::size_t sign = setting.value.find("=http");
    urls_by_id_[sign == kAbsent ? registry_id(setting, all)
                                : bare_name(setting.value.substr(0, sign))] = url;
    if (setting.section.size() <= 1 && setting.name.find('@') == kAbsent) default_url_ = url;
  }
  urls_by_id_.erase("");
}

PrivateRegistry* PackageSettingsEditor::note_registry(std::string_view url, bool has_token) {
  const std::optional<policy::NetworkRule> host = host_of_url(url);
  if (!host) return nullptr;
  for (PrivateRegistry& known : result_.registries) {
    if (known.tool != tool_.name || known.host.text() != host->text()) continue;
    known.has_token = known.has_token || has_token;
    return &known;
  }
  if (!has_token && is_reachable({policy::preset_rules(tool_.preset, {})}, *host)) return nullptr;
  return &result_.registries.emplace_back(PrivateRegistry{
      std::string(tool_.name), *host, has_token, project_has(files_.locations(), tool_.markers)});
}

std::optional<std::string> PackageSettingsEditor::stand_in(std::string_view url,
                                                           const std::string& token) {
  const PrivateRegistry* registry = note_registry(url, true);
  if (registry == nullptr || ++tokens_ > kMostTokensOfTool) {
    leave_behind(registry == nullptr ? "token for an address that is not valid"
                                     : fmt::format("tokens beyond {}", kMostTokensOfTool));
    return std::nullopt;
  }
  const policy::NetworkRule& host = registry->host;
  std::string name = fmt::format("{}_REGISTRY_TOKEN_{}", tool_.name, tokens_);
  for (char& letter : name) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  if (is_allowed_by_name(policy_.network, host)) {
    // The tool would send it without TLS on the host too.
    const auto is_plain = [&](const std::string& known) {
      const std::optional<policy::NetworkRule> other = host_of_url(known);
      return known.starts_with("http:") && other && other->text() == host.text();
    };
    result_.tokens.push_back({.name = name,
                              .hosts = download_rules(host),
                              .words = {name},
                              .origin = host.origin,
                              .value = token,
                              .plain_http = std::ranges::any_of(urls_, is_plain)});
  } else if (is_reachable(policy_.network, host) ||
             is_reachable({policy::preset_rules(tool_.preset, {})}, host)) {
    return std::nullopt;
  }
  // Else the copy is the same as in a run that may use the token, with which it shares the home.
  return policy::placeholder_for(name);
}

// Empty if the user's settings do not say. The project's files have no say in where a token goes.
std::string PackageSettingsEditor::registry_of(const ToolSetting& setting,
                                               const Settings& all) const {
  for (const std::string& key :
       {setting.name, setting.section.empty() ? "" : setting.section.back()}) {
    if (const std::size_t start = key.find("//"); start != kAbsent) {
      const std::string address = key.substr(start);
      const std::string origin = "http:" + address.substr(0, address.find('/', 2));
      const bool is_plain = std::ranges::any_of(urls_, [&](const std::string& url) {
        return url == origin || url.starts_with(origin + "/");
      });
      return (is_plain || key.starts_with("http:") ? "http:" : "https:") + address;
    }
  }
  if (const auto named = urls_by_id_.find(registry_id(setting, all)); named != urls_by_id_.end()) {
    return named->second;
  }
  const bool is_in_table = !setting.section.empty() && !setting.section.back().empty();
  if (const ToolSetting* url = is_in_table ? neighbour(setting, all, kRegistryNames) : nullptr) {
    const std::vector<std::string> urls = urls_in(url->value);
    if (!urls.empty()) return urls.front();
  }
  if (!is_named(setting, "auth authtoken *configauth *npmauthtoken *npmauthident")) return {};
  if (!default_url_.empty()) return default_url_;
  return tool_.name == "Yarn" ? "https://registry.yarnpkg.com" : "https://registry.npmjs.org";
}

void PackageSettingsEditor::edit_credential(ToolSetting& setting, const Settings& all) {
  const std::string url = registry_of(setting, all);
  const std::string& value = setting.value;
  if (tool_.name == "Gradle" && value.starts_with('$')) return;  // code, not a password
  const bool is_unset = value.find("${") != kAbsent;
  const bool is_encrypted = tool_.name == "Maven" && value.starts_with('{');
  setting.is_dropped = true;
  if (is_unset) return;
  if (url.empty() || is_encrypted) {
    const ToolSetting* id = neighbour(setting, all, "id", true);
    return leave_behind(fmt::format("{}{}{}", is_encrypted ? "encrypted " : "", setting.name,
                                    id == nullptr ? "" : " for " + id->value));
  }
  // npm keeps a password, or a user's name and password, in base64.
  const bool has_user = is_named(setting, "*auth *authident");
  const bool is_encoded = (has_user && value.find(':') == kAbsent) ||
                          (tool_.preset == "npm" && setting.name.ends_with("_password"));
  const std::string plain = is_encoded ? protocol::from_base64(value).value_or("") : value;
  std::string replaced = has_user ? edit_login(plain, url) : stand_in(url, plain).value_or("");
  setting.is_dropped = replaced.empty();
  setting.value = is_encoded ? protocol::to_base64(replaced) : replaced;
}

// A token may be the password, or the user's name with no password or a filler.
std::string PackageSettingsEditor::edit_login(std::string_view login, std::string_view url) {
  const std::size_t colon = std::min(login.find(':'), login.size());
  const std::string user(login.substr(0, colon));
  const std::string password(login.substr(std::min(colon + 1, login.size())));
  if (password.size() <= 1 || password == "x-oauth-basic") {
    const std::optional<std::string> token = stand_in(url, user);
    return token ? *token + std::string(login.substr(colon)) : "";
  }
  const bool is_user_secret = mask_credentials(user).count > 0;
  const std::optional<std::string> name = is_user_secret ? stand_in(url, user) : user;
  const std::optional<std::string> token = stand_in(url, password);
  return name && token ? *name + ":" + *token : "";
}

// Inside, the gateway is the proxy and its authority must be trusted, and only the home can be
// written.
bool PackageSettingsEditor::is_for_host_only(const ToolSetting& setting) {
  const std::string& value = setting.value;
  if (std::ranges::count(setting.section, "proxies") > 0) return true;
  if (is_named(setting, kProxyNames)) {
    const bool is_set = setting.name == "proxies" || value.find("://") != kAbsent;
    if (is_set && files_.variable("HTTPS_PROXY").empty() &&
        files_.variable("https_proxy").empty()) {
      leave_behind("proxy", "export HTTPS_PROXY=URL");
    }
    return true;
  }
  if (is_named(setting, kAuthorityNames)) {
    const auto names_it = [&](std::string_view name) {
      return files_.variable(std::string(name)) == value;
    };
    if (!value.starts_with("/etc/") && std::ranges::none_of(policy::kCaBundleVariables, names_it)) {
      leave_behind(
          "certificate authority",
          "export NODE_EXTRA_CA_CERTS=" + (value.starts_with('/') ? shell_quote(value) : "FILE"));
    }
    return true;
  }
  if (is_named(setting, kClientKeyNames)) {
    leave_behind(setting.name);
    return true;
  }
  const host::Locations& locations = files_.locations();
  return is_named(setting, kConfigFileNames) ||
         (is_named(setting, kFolderNames) && value.starts_with('/') &&
          !is_within(value, locations.home) && !is_within(value, locations.named_home) &&
          !is_within(value, locations.project));
}

void PackageSettingsEditor::edit_value(ToolSetting& setting, bool was_writable) {
  std::string without_logins = setting.value;
  remove_url_logins(without_logins);
  if (mask_credentials(setting.name).count > 0) {
    setting.is_dropped = true;
    return leave_behind("setting that looks like a credential");
  }
  // A registry with a token in its path then fails, and does not become the public one.
  if (MaskedText masked = mask_credentials(without_logins); masked.count > 0) {
    setting.value = std::move(masked.text);
    return leave_behind(setting.name + ", which holds a credential");
  }
  setting.value =
      edit_url_logins(setting.value, [&](std::string_view login, const std::string& url) {
        // Only the user's name stays, and it must stay encoded.
        const std::string user(login.substr(0, login.find(':')));
        const std::string plain_user = protocol::percent_decode_leniently(user);
        std::string edited = edit_login(protocol::percent_decode_leniently(login), url);
        if (edited.starts_with(plain_user + ":")) edited.replace(0, plain_user.size(), user);
        return edited;
      });
  if (is_named(setting, "goproxy")) result_.go_proxy = setting.value;
  if (is_named(setting, "*storedir")) result_.names_pnpm_store = true;
  if (!was_writable && !is_named(setting, kFolderNames) &&
      (setting.value.starts_with('/') || setting.value.starts_with("~/"))) {
    result_.named_paths.push_back(setting.value);
  }
}

// Most users have settings for tools that this project never runs.
void PackageSettingsEditor::leave_behind(std::string_view what, std::string fix) {
  if (!project_has(files_.locations(), tool_.markers)) return;
  files_.leave_behind(fmt::format("{}'s {}", tool_.name, what), std::move(fix));
}

}  // namespace corral::agent
