#include <fmt/format.h>

#include <algorithm>

#include "base/letters.h"
#include "base/text.h"
#include "policy/github.h"

namespace corral::policy {
namespace {

constexpr std::size_t kMaxBranchPatterns = 64;

void read_permissions(const YamlNode& map, Permissions& permissions) {
  map.check_keys({"pull_requests", "issues", "actions", "secrets", "workflows"});
  for (const YamlNode& entry : map.entries()) {
    const std::size_t level = entry.key == "workflows" ? 2 * entry.choice({"none", "write"})
                                                       : entry.choice({"none", "read", "write"});
    permissions[entry.key] = {static_cast<Permission>(level), entry.origin};
  }
}

// The text is not repeated: it may be the token itself.
std::string plain_word(const YamlNode& entry, std::string_view signs) {
  const std::string_view word = trim(entry.text());
  if (!is_word_with(word, signs)) {
    throw error_at(entry.origin, fmt::format("\"{}\" takes a plain name", entry.key),
                   {{"fix", fmt::format("use only letters, digits and {}", signs)}});
  }
  return std::string(word);
}

TokenSource read_token_source(const YamlNode& map, const Folders& folders) {
  using Kind = TokenSource::Kind;
  const auto is_source = [](const YamlNode& entry) {
    return entry.key == "env" || entry.key == "command" || entry.key == "app";
  };
  if (map.kind == YamlNode::Kind::Map) map.check_keys({"env", "command", "app", "key", "user"});
  if (map.kind != YamlNode::Kind::Map || std::ranges::count_if(map.children, is_source) != 1 ||
      (map.find("key") != nullptr && map.find("app") == nullptr)) {
    throw error_at(map.origin, "a token needs one source, and is never written in a file",
                   {{"a command", "{command: [gh, auth, token]}"},
                    {"a variable", "{env: SHOP_TOKEN}"},
                    {"a GitHub App", "{app: 123456, key: ~/keys/app.pem}"}});
  }
  TokenSource source{.pattern = parse_repository_pattern(map.key, map.origin),
                     .origin = map.origin};
  if (const YamlNode* user = map.find("user")) source.user = plain_word(*user, "._-@+");
  if (const YamlNode* variable = map.find("env")) {
    source.kind = Kind::Variable;
    source.words = {plain_word(*variable, "_")};
  } else if (const YamlNode* command = map.find("command")) {
    source.kind = Kind::Command;
    source.words = read_secret_command(*command);
  } else {
    const YamlNode& key = map.require("key");
    source.kind = Kind::App;
    source.words = {plain_word(map.require("app"), ".")};
    source.key_file = expand_path(key.text(), key.origin, folders);
  }
  return source;
}

}  // namespace

void read_github(const YamlNode& entry, const Folders& folders, Layer& layer) {
  if (entry.is("false") || entry.is("no") || entry.is("off")) return;
  if (entry.kind == YamlNode::Kind::List && entry.children.empty()) return;
  entry.check_keys({"permissions", "tokens"});
  if (const YamlNode* permissions = entry.find("permissions")) {
    read_permissions(*permissions, layer.github.permissions);
  }
  const YamlNode* tokens = entry.find("tokens");
  if (tokens == nullptr) return;
  if (entry.origin.layer != Origin::Layer::User) {
    throw error_at(tokens->origin, "github.tokens is read only from the user's own settings",
                   {{"move it to", short_name(folders.config + "/config.yaml", folders)}});
  }
  for (const YamlNode& token : tokens->entries()) {
    layer.github.tokens.push_back(read_token_source(token, folders));
  }
}

void read_repo_flag(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  if (layer.github.repository) {
    throw error_at(flag.origin, "a run has one repository",
                   {{"to read public ones as well", "--allow preset:github"}});
  }
  layer.github.repository = {parse_repository(flag.value, flag.origin), flag.origin};
}

void read_branch_flag(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  check_branch_pattern(flag.value, flag.origin);
  if (layer.github.branches.size() == kMaxBranchPatterns) {
    throw error_at(flag.origin, "it is given over 64 times",
                   {{"use a glob", "--branch 'agent/*'"}});
  }
  layer.github.branches.push_back({flag.value, flag.origin});
}

}  // namespace corral::policy
