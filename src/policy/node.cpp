#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "policy/document.h"

namespace corral {
namespace {

Error missing_value(const Node& node) {
  return error_at(
      node.origin, in_quotes(node.key) + " has an empty value",
      {{"fix", "give a value or remove it; to YAML a bare ~ is empty, so write \"~\""}});
}

}  // namespace

const std::string& Node::text() const {
  if (kind == Kind::List || kind == Kind::Map) {
    throw error_at(origin,
                   fmt::format("{} takes a single value here, not a {}", in_quotes(key),
                               kind == Kind::List ? "list" : "map"),
                   {{"fix", "write one value, in quotes if it holds \": \" or brackets"}});
  }
  if (trim(value).empty()) throw missing_value(*this);
  return value;
}

std::span<const Node> Node::items() const {
  if (kind == Kind::Null) throw missing_value(*this);
  if (kind == Kind::List) return children;
  return {this, 1};
}

std::vector<std::string> Node::texts() const {
  std::vector<std::string> words;
  for (const Node& item : items()) words.push_back(item.text());
  return words;
}

bool Node::truth() const {
  return choice({"false", "true", "no", "yes", "off", "on"}) % 2 == 1;
}

std::size_t Node::choice(const Names& choices) const {
  const auto found = std::ranges::find(choices, lowercase(trim(text())));
  if (found == choices.end()) {
    throw error_at(origin, fmt::format("unknown value {} for {}", in_quotes(value), key),
                   {suggest(value, choices)});
  }
  return found - choices.begin();
}

std::span<const Node> Node::entries() const {
  if (kind == Kind::Null) throw missing_value(*this);
  if (kind != Kind::Map) {
    throw error_at(origin, in_quotes(key) + " takes a map", {{"write", key + ": {KEY: VALUE}"}});
  }
  return children;
}

void Node::check_keys(const Names& known) const {
  for (const Node& entry : entries()) {
    if (std::ranges::find(known, entry.key) != known.end()) continue;
    throw error_at(entry.origin,
                   "unknown key " + in_quotes(entry.key) + (key.empty() ? "" : " in " + key),
                   {suggest(entry.key, known)});
  }
}

const Node* Node::find(std::string_view name) const {
  const std::span<const Node> all = entries();
  const auto found = std::ranges::find(all, name, &Node::key);
  return found == all.end() ? nullptr : &*found;
}

const Node& Node::require(std::string_view name) const {
  if (const Node* entry = find(name)) return *entry;
  throw error_at(origin, fmt::format("{} needs \"{}\"", in_quotes(key), name),
                 {{"add", fmt::format("{}: ...", name)}});
}

bool Node::is(std::string_view word) const {
  return kind == Kind::Text && lowercase(trim(value)) == word;
}

}  // namespace corral
