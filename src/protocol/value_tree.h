#pragma once

// A value that the sandbox sent, as JSON or inside GraphQL.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace corral::protocol {

inline constexpr std::size_t kMaxTreeDepth = 64;
inline constexpr std::size_t kMaxTreeValues = 100'000;

struct ValueTree {
  enum class Kind {
    Null,
    Text,
    Word,
    List,
    Object,
    Variable
  };  // a Word: 1, true or an enum's name

  Kind kind = Kind::Null;
  std::string text;
  std::string key;  // in the object around it
  std::vector<ValueTree> children;

  auto fields() { return std::tie(kind, text, key, children); }

  // Null if there is no such member.
  const ValueTree& operator[](std::string_view name) const;
  [[nodiscard]] bool is_null() const { return kind == Kind::Null; }
  // Two readers could each take another of the two, or not tell letter cases apart.
  [[nodiscard]] bool repeats_a_key() const;
};

// Nothing unless it is one JSON value, within the limits, with no key repeated.
std::optional<ValueTree> read_json(std::string_view text);

// The text as a JSON string.
std::string json_string(std::string_view text);

}  // namespace corral::protocol
