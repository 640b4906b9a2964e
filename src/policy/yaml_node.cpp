#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "policy/document.h"

namespace corral::policy {
namespace {

Error missing_value(const YamlNode& node) {
  return error_at(
      node.origin, in_quotes(node.key) + " has an empty value",
      {{"fix", "give a value or remove it; to YAML a bare ~ is empty, so write \"~\""}});
}

}  // namespace

const std::string& YamlNode::text() const {
  if (kind == Kind::List || kind == Kind::Map) {
    throw error_at(origin,
                   fmt::format("{} takes a single value here, not a {}", in_quotes(key),
                               kind == Kind::List ? "list" : "map"),
                   {{"fix", "write one value, in quotes if it holds \": \" or brackets"}});
  }
  if (trim(value).empty()) throw missing_value(*this);
  return value;
}

std::span<const YamlNode> YamlNode::items() const {
  if (kind == Kind::Null) throw missing_value(*this);
  if (kind == Kind::List) return children;
  return {this, 1};
}

std::vector<std::string> YamlNode::texts() const {
  std::vector<std::string> words;
  for (const YamlNode& item : items()) words.push_back(item.text());
  return words;
}

bool YamlNode::truth() const {
  return choice({"false", "true", "no", "yes", "off", "on"}) % 2 == 1;
}

std::size_t YamlNode::choice(const Names& choices) const {
  const auto found = std::ranges::find(choices, lowercase(trim(text())));
  if (found == choices.end()) {
    throw error_at(origin, fmt::format("unknown value {} for {}", in_quotes(value), key),
                   {suggest(value, choices)});
  }
  return found - choices.begin();
}

std::span<const YamlNode> YamlNode::entries() const {
  if (kind == Kind::Null) throw missing_value(*this);
  if (kind != Kind::Map) {
    throw error_at(origin, in_quotes(key) + " takes a map", {{"write", key + ": {KEY: VALUE}"}});
  }
  return children;
}

void YamlNode::check_keys(const Names& known) const {
  for (const YamlNode& entry : entries()) {
    if (std::ranges::find(known, entry.key) != known.end()) continue;
    throw error_at(entry.origin,
                   "unknown key " + in_quotes(entry.key) + (key.empty() ? "" : " in " + key),
                   {suggest(entry.key, known)});
  }
}

const YamlNode* YamlNode::find(std::string_view name) const {
  const std::span<const YamlNode> all = entries();
  const auto found = std::ranges::find(all, name, &YamlNode::key);
  return found == all.end() ? nullptr : &*found;
}

const YamlNode& YamlNode::require(std::string_view name) const {
  if (const YamlNode* entry = find(name)) return *entry;
  throw error_at(origin, fmt::format("{} needs \"{}\"", in_quotes(key), name),
                 {{"add", fmt::format("{}: ...", name)}});
}

bool YamlNode::is(std::string_view word) const {
  return kind == Kind::Text && lowercase(trim(value)) == word;
}

}  // namespace corral::policy
