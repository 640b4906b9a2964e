#include <algorithm>

#include "base/letters.h"
#include "base/text.h"
#include "policy/keys.h"

namespace corral {
namespace {

constexpr std::size_t kMaxSecrets = 256;

std::string variable_name(std::string_view name, const Origin& origin,
                          std::string_view also_allowed = "") {
  if (!is_word_with(name, std::string("_.-").append(also_allowed))) {
    throw error_at(origin, in_quotes(name) + " is not the name of a variable",
                   {{"fix", "give one name, of letters, digits and _"}});
  }
  return std::string(name);
}

void read_passed(const YamlNode& list, EnvPolicy& env) {
  for (const YamlNode& item : list.items()) {
    const std::string_view text = item.text();
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos) {
      env.pass.push_back({variable_name(trim(text), item.origin, "*?[]!"), item.origin});
    } else {
      env.set[variable_name(text.substr(0, equals), item.origin)] = {
          std::string(text.substr(equals + 1)), item.origin};
    }
  }
}

void read_set(const YamlNode& map, EnvPolicy& env) {
  for (const YamlNode& entry : map.entries()) {
    const std::string& value = entry.kind == YamlNode::Kind::Text ? entry.value : entry.text();
    env.set[variable_name(entry.key, entry.origin)] = {value, entry.origin};
  }
}

Secret read_secret(const YamlNode& map, const Folders& folders) {
  map.check_keys({"hosts", "env", "file", "command"});
  Secret secret = make_secret(map.key, map.require("hosts"));
  secret.origin = map.origin;
  if (map.children.size() > 2) {
    throw error_at(map.origin, "secret " + secret.name + " has more than one source",
                   {{"keep one of", "env, file, command"}});
  }
  if (const YamlNode* variable = map.find("env")) {
    secret.words = {variable_name(variable->text(), variable->origin)};
  } else if (const YamlNode* file = map.find("file")) {
    secret.source = Secret::Source::File;
    secret.words = {expand_path(file->text(), file->origin, folders)};
  } else if (const YamlNode* command = map.find("command")) {
    secret.source = Secret::Source::Command;
    secret.words = read_secret_command(*command);
  }
  return secret;
}

}  // namespace

std::vector<std::string> read_secret_command(const YamlNode& command) {
  std::vector<std::string> words = command.texts();
  if (words.empty() ||
      (command.kind == YamlNode::Kind::Text && command.value.find(' ') != std::string::npos)) {
    throw error_at(command.origin, "\"command\" is a list of words: no shell reads it",
                   {{"for example", "command: [pass, show, example]"}});
  }
  return words;
}

void read_env(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  if (entry.is("none")) {
    throw error_at(entry.origin, "\"none\" is not a value for env",
                   {{"to pass no variable", "env: {allow: []}"}});
  }
  if (entry.kind != YamlNode::Kind::Map) {
    read_passed(entry, layer.env);
    return;
  }
  entry.check_keys({"allow", "set"});
  if (const YamlNode* allow = entry.find("allow")) {
    layer.env.whole_list = allow->origin;
    read_passed(*allow, layer.env);
  }
  if (const YamlNode* set = entry.find("set")) read_set(*set, layer.env);
}

Secret make_secret(const std::string& name, const YamlNode& hosts) {
  Secret secret{.name = variable_name(name, hosts.origin), .words = {name}, .origin = hosts.origin};
  for (const YamlNode& host : hosts.items()) {
    secret.hosts.push_back(parse_network_rule(host.text(), host.origin));
  }
  if (secret.hosts.empty() ||
      std::ranges::count(secret.hosts, NetworkRule::Kind::AnyPublic, &NetworkRule::kind) > 0) {
    throw error_at(hosts.origin, "secret " + name + " must name the hosts that may get it",
                   {{"for example", "api.example.com"}});
  }
  return secret;
}

void read_secrets(const YamlNode& entry, const Folders& folders, Layer& layer) {
  if (entry.entries().size() > kMaxSecrets) {
    throw error_at(entry.origin, "more than " + std::to_string(kMaxSecrets) + " secrets",
                   {{"fix", "keep those that this project uses"}});
  }
  for (const YamlNode& secret : entry.entries())
    layer.secrets.push_back(read_secret(secret, folders));
}

}  // namespace corral
