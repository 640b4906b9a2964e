#include "policy/agent_profile.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "policy/keys.h"

namespace corral::policy {
namespace {

std::string path_in_home(std::string_view text, const Origin& origin) {
  if (text.starts_with("~/")) text.remove_prefix(2);
  const std::vector<std::string_view> parts = split(text, '/');
  const auto is_dots = [](std::string_view part) { return part == "." || part == ".."; };
  if (parts.empty() || text.starts_with('/') || std::ranges::any_of(parts, is_dots)) {
    throw error_at(origin, in_quotes(text) + " is not a path within the home",
                   {{"for example", ".myagent/settings.json"}});
  }
  return join({parts.begin(), parts.end()}, "/");
}

std::vector<std::string> paths_in_home(const YamlNode& list) {
  std::vector<std::string> paths;
  for (const YamlNode& item : list.items()) paths.push_back(path_in_home(item.text(), item.origin));
  return paths;
}

std::vector<NetworkRule> profile_hosts(const YamlNode& list, const Origin& origin) {
  std::vector<NetworkRule> hosts;
  for (const YamlNode& item : list.items()) {
    for (NetworkRule& rule : read_network_item(item)) {
      if (rule.kind == NetworkRule::Kind::AnyPublic) {
        throw error_at(item.origin, "a profile must name its hosts, since keys are sent to them",
                       {{"to allow any host, put in a policy", "network: \"*\""}});
      }
      rule.origin = origin;
      hosts.push_back(std::move(rule));
    }
  }
  return hosts;
}

std::string https_url(const YamlNode& entry) {
  constexpr std::string_view kScheme = "https://";
  const std::string& url = entry.text();
  const std::size_t path = url.find('/', kScheme.size());
  if (!url.starts_with(kScheme) || path == std::string::npos) {
    throw error_at(entry.origin, in_quotes(url) + " is not an https:// address with a path",
                   {{"for example", "https://auth.example.com/oauth/token"}});
  }
  parse_network_rule(url.substr(kScheme.size(), path - kScheme.size()), entry.origin);
  return url;
}

AgentKey read_agent_key(const YamlNode& item, const Origin& origin) {
  if (item.kind != YamlNode::Kind::Map) return {item.text()};
  item.check_keys({"name", "hosts", "stored"});
  AgentKey key{item.require("name").text()};
  if (const YamlNode* hosts = item.find("hosts")) key.hosts = profile_hosts(*hosts, origin);
  if (const YamlNode* stored = item.find("stored")) {
    for (const YamlNode& file : stored->entries()) {
      key.stored[path_in_home(file.key, file.origin)] = file.text();
    }
  }
  return key;
}

void read_agent_keys(const YamlNode& list, AgentProfile& profile) {
  for (const YamlNode& item : list.items()) {
    AgentKey key = read_agent_key(item, profile.origin);
    std::erase_if(profile.keys, [&](const AgentKey& old) { return old.name == key.name; });
    profile.keys.push_back(std::move(key));
  }
}

void read_login(const YamlNode& entry, AgentProfile& profile) {
  profile.login.reset();
  if (entry.is("none")) return;
  Names known = {"file",      "keychain", "locks",    "token_url",
                 "client_id", "keep",     "variable", "refused_urls"};
  LoginFields::for_each([&](std::string_view name, auto /*member*/) { known.push_back(name); });
  entry.check_keys(known);
  const auto text_or_none = [&](std::string_view name) {
    const YamlNode* found = entry.find(name);
    return found == nullptr ? std::string() : found->text();
  };
  LoginProfile login{.file = path_in_home(entry.require("file").text(), entry.origin),
                     .keychain = text_or_none("keychain"),
                     .token_url = https_url(entry.require("token_url")),
                     .client_id = entry.require("client_id").text(),
                     .variable = text_or_none("variable")};
  LoginFields::for_each(
      [&](std::string_view name, auto member) { login.fields.*member = text_or_none(name); });
  login.fields.access_token = entry.require("access_token").text();
  login.fields.refresh_token = entry.require("refresh_token").text();
  if (const YamlNode* locks = entry.find("locks")) login.locks = paths_in_home(*locks);
  if (const YamlNode* keep = entry.find("keep")) login.keep = keep->texts();
  if (const YamlNode* urls = entry.find("refused_urls")) {
    for (const YamlNode& url : urls->items()) login.refused_urls.push_back(https_url(url));
  }
  profile.login = std::move(login);
}

void read_program(const YamlNode& entry, AgentProfile& profile) {
  profile.program = entry.text();
}

void read_set(const YamlNode& map, AgentProfile& profile) {
  for (const YamlNode& entry : map.entries()) profile.set[entry.key] = entry.text();
}

void read_moves(const YamlNode& map, AgentProfile& profile) {
  for (const YamlNode& variable : map.entries()) {
    for (const YamlNode& move : variable.entries()) {
      profile.moved_by[variable.key][path_in_home(move.key, move.origin)] = move.text();
    }
  }
}

void read_field_rules(const YamlNode& map, AgentProfile& profile) {
  // In the order of FieldKind.
  const Names kinds = {"text",  "credentials", "variables", "headers", "commands",
                       "files", "workspaces",  "urls",      "servers"};
  map.check_keys(kinds);
  for (const YamlNode& entry : map.entries()) {
    const auto kind =
        static_cast<FieldKind>(std::ranges::find(kinds, entry.key) - kinds.begin() + 1);
    for (const std::string& field : entry.texts()) {
      const std::vector<std::string_view> parts = split(field, '.');
      if (!parts.empty()) profile.fields.push_back({{parts.begin(), parts.end()}, kind});
    }
  }
}

template <auto Member>
void add_hosts(const YamlNode& list, AgentProfile& profile) {
  std::ranges::move(profile_hosts(list, profile.origin), std::back_inserter(profile.*Member));
}

template <auto Member>
void add_texts(const YamlNode& list, AgentProfile& profile) {
  std::ranges::move(list.texts(), std::back_inserter(profile.*Member));
}

template <auto Member>
void add_home_paths(const YamlNode& list, AgentProfile& profile) {
  std::ranges::move(paths_in_home(list), std::back_inserter(profile.*Member));
}

template <auto Member>
void add_file_texts(const YamlNode& map, AgentProfile& profile) {
  for (const YamlNode& file : map.entries()) {
    (profile.*Member)[path_in_home(file.key, file.origin)] = file.text();
  }
}

template <auto Member>
void add_file_fields(const YamlNode& map, AgentProfile& profile) {
  for (const YamlNode& file : map.entries()) {
    std::ranges::move(file.texts(),
                      std::back_inserter((profile.*Member)[path_in_home(file.key, file.origin)]));
  }
}

struct ProfileKey {
  std::string_view name;
  void (*read)(const YamlNode&, AgentProfile&);
};

constexpr auto kProfileKeys = std::to_array<ProfileKey>({
    {"program", read_program},
    {"api_hosts", add_hosts<&AgentProfile::api_hosts>},
    {"login_hosts", add_hosts<&AgentProfile::login_hosts>},
    {"background_hosts", add_texts<&AgentProfile::background_hosts>},
    {"keys", read_agent_keys},
    {"login", read_login},
    {"pass", add_texts<&AgentProfile::pass>},
    {"set", read_set},
    {"arguments", add_texts<&AgentProfile::arguments>},
    {"skip_permissions", add_texts<&AgentProfile::skip_permissions>},
    {"settings", add_home_paths<&AgentProfile::settings>},
    {"pick", add_file_fields<&AgentProfile::pick>},
    {"drop", add_file_fields<&AgentProfile::drop>},
    {"home_files", add_file_texts<&AgentProfile::home_files>},
    {"with_key", add_file_texts<&AgentProfile::with_key>},
    {"instructions", add_home_paths<&AgentProfile::instructions>},
    {"setup", add_home_paths<&AgentProfile::setup>},
    {"inherited", add_home_paths<&AgentProfile::inherited>},
    {"project_settings", add_home_paths<&AgentProfile::project_settings>},
    {"fields", read_field_rules},
    {"file_flags", add_texts<&AgentProfile::file_flags>},
    {"file_variables", add_texts<&AgentProfile::file_variables>},
    {"without", add_home_paths<&AgentProfile::without>},
    {"moved_by", read_moves},
});

}  // namespace

void extend_profile(AgentProfile& profile, const YamlNode& document) {
  Names known;
  for (const ProfileKey& key : kProfileKeys) known.push_back(key.name);
  document.check_keys(known);
  for (const ProfileKey& key : kProfileKeys) {
    if (const YamlNode* entry = document.find(key.name)) key.read(*entry, profile);
  }
}

}  // namespace corral::policy
