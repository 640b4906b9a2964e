#pragma once

// YAML as a tree of text in which each value knows its line.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/origin.h"
#include "policy/suggest.h"

namespace corral::policy {

inline constexpr std::size_t kMaxPolicyBytes = 1 << 20;  // of a file, and with aliases expanded
inline constexpr std::size_t kMaxPolicyValues = 50'000;
inline constexpr std::size_t kMaxPolicyDepth = 16;

// Each accessor throws an Error with the line and the fix if the value has another shape.
struct YamlNode {
  enum class Kind { Null, Text, List, Map };

  Kind kind = Kind::Null;
  std::string key;  // of the map's entry that this is, or of the list that it is in
  std::string value;
  std::vector<YamlNode> children;
  Origin origin;

  [[nodiscard]] const std::string& text() const;          // never empty
  [[nodiscard]] std::span<const YamlNode> items() const;  // a single value is a list of one
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] bool truth() const;

  // The position of the text among `choices`, in any letter case.
  [[nodiscard]] std::size_t choice(const Names& choices) const;

  [[nodiscard]] std::span<const YamlNode> entries() const;
  void check_keys(const Names& known) const;
  [[nodiscard]] const YamlNode* find(std::string_view name) const;
  [[nodiscard]] const YamlNode& require(std::string_view name) const;

  // Whether this is the text `word`, in any letter case.
  [[nodiscard]] bool is(std::string_view word) const;
};

// Reads one document in UTF-8 or UTF-16, whose top is a map.
YamlNode parse_document(std::string_view bytes, const Origin& file);

}  // namespace corral::policy
