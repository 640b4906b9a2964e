#include <fmt/format.h>

#include <algorithm>

#include "base/letters.h"
#include "base/text.h"
#include "policy/keys.h"

namespace corral::policy {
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

void read_secret_flag(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  const std::size_t at = flag.value.find('@');
  // The text is not repeated: it may be the secret itself.
  if (at == std::string::npos || flag.value.find('=') != std::string::npos) {
    throw error_at(flag.origin, "takes the name of a variable and a host",
                   {{"for example", "--secret GITHUB_TOKEN@api.github.com"}});
  }
  YamlNode host = flag;
  host.value.erase(0, at + 1);
  Secret secret = make_secret(flag.value.substr(0, at), host);
  const auto earlier = std::ranges::find(layer.secrets, secret.name, &Secret::name);
  if (earlier == layer.secrets.end()) {
    layer.secrets.push_back(std::move(secret));
  } else {
    earlier->hosts.push_back(secret.hosts.front());
  }
}

void merge_env(Layer& all, const Layer& later) {
  EnvPolicy& env = all.env;
  if (later.cleared.value[kEnvSection]) env = {.whole_list = later.cleared.origin};
  if (later.env.whole_list) {
    env.whole_list = later.env.whole_list;
    env.pass.clear();
  }
  env.pass.insert(env.pass.end(), later.env.pass.begin(), later.env.pass.end());
  env.withheld.insert(env.withheld.end(), later.env.withheld.begin(), later.env.withheld.end());
  for (const Setting<std::string>& name : later.env.pass) env.set.erase(name.value);
  for (const auto& [name, value] : later.env.set) env.set[name] = value;
}

void find_env_widenings(OverlayComparison& comparison) {
  const EnvPolicy& env = comparison.layer.env;
  for (const Setting<std::string>& name : env.pass) {
    comparison.add("passes the variable " + name.value, name.origin);
  }
  for (const auto& [name, value] : env.set) {
    comparison.add(fmt::format("sets {}={}", name, value.value), value.origin);
  }
  if (env.whole_list) comparison.add("replaces the list of variables", *env.whole_list);
}

void merge_secrets(Layer& all, const Layer& later) {
  std::erase_if(all.secrets, [&](const Secret& secret) {
    return later.cleared.value[kOtherSection] ||
           std::ranges::count(later.secrets, secret.name, &Secret::name) > 0;
  });
  all.secrets.insert(all.secrets.end(), later.secrets.begin(), later.secrets.end());
}

void find_secret_widenings(OverlayComparison& comparison) {
  constexpr std::array<std::string_view, 3> kSources = {"variable", "file",
                                                        "output on the host of"};
  for (const Secret& secret : comparison.layer.secrets) {
    std::vector<std::string> hosts(secret.hosts.size());
    std::ranges::transform(secret.hosts, hosts.begin(), &NetworkRule::text);
    std::vector<std::string> words(secret.words.size());
    std::ranges::transform(secret.words, words.begin(), shell_quote);
    comparison.add(
        fmt::format("sends the {} {} to {}", kSources.at(static_cast<std::size_t>(secret.source)),
                    join(words, " "), join(hosts, ", ")),
        secret.origin);
  }
}

}  // namespace corral::policy
