// toml++ is compiled in, here alone, because each shared library slows the launch.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

namespace {

// Not ldexp(): the linker would take it from libm too.
double power_of_two(double exponent) {
  constexpr double kBeyondAnyDouble = 1100;
  const auto steps = static_cast<int>(std::min(std::abs(exponent), kBeyondAnyDouble));
  double power = 1;
  for (int step = 0; step < steps; ++step) power *= exponent < 0 ? 0.5 : 2;
  return power;
}

}  // namespace

// Codex reads TOML 1.1, in which an inline table may have several lines.
#define TOML_ENABLE_UNRELEASED_FEATURES 1
#define TOML_MAX_NESTED_VALUES 24
// Some of its assertions fail on bad input that it goes on to refuse.
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_ENABLE_FORMATTERS 0
// Its one call of pow is for a power of two, and would load libm at each launch.
// NOLINTNEXTLINE(readability-identifier-naming,cppcoreguidelines-macro-usage)
#define pow(two, exponent) power_of_two(exponent)
#include <toml++/toml.h>
#undef pow

#include "agent/settings_formats.h"
#include "agent/settings_tree.h"
#include "base/letters.h"
#include "base/text.h"

namespace corral::agent {
namespace {

// The library frees its tree by recursion, and sets no limit on the parts of a dotted key.
void refuse_deep_keys(std::string_view text, const policy::Origin& file) {
  constexpr std::size_t kMostDotsInLine = 1000;
  std::size_t line = 1;
  std::size_t dots = 0;
  for (const char letter : text) {
    if (letter == '\n') ++line;
    if (letter == '\n') dots = 0;
    if (letter == '.' && ++dots > kMostDotsInLine) {
      throw settings_fault(file, line, "a line with over 1000 full stops");
    }
  }
}

std::string toml_word(const toml::node& node) {
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) {
    const std::string digits = fmt::format("{}", number->get());
    return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
  }
  std::ostringstream word;
  if (const auto* date = node.as_date()) word << date->get();
  if (const auto* time = node.as_time()) word << time->get();
  if (const auto* moment = node.as_date_time()) word << moment->get();
  return word.str();
}

protocol::ValueTree from_toml(const toml::node& node, std::size_t depth,
                              const policy::Origin& file) {
  if (depth > protocol::kMaxTreeDepth) throw settings_too_large(file, node.source().begin.line);
  if (const auto* text = node.as_string()) return {protocol::ValueTree::Kind::Text, text->get()};
  protocol::ValueTree value{node.is_table() ? protocol::ValueTree::Kind::Object
                                            : protocol::ValueTree::Kind::List};
  if (const toml::table* table = node.as_table()) {
    for (const auto& [key, member] : *table) {
      value.children.push_back(from_toml(member, depth + 1, file));
      value.children.back().key = key.str();
    }
  } else if (const toml::array* items = node.as_array()) {
    for (const toml::node& item : *items)
      value.children.push_back(from_toml(item, depth + 1, file));
  } else {
    value = {protocol::ValueTree::Kind::Word, toml_word(node)};
  }
  return value;
}

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    const auto code = static_cast<unsigned char>(letter);
    quoted += code < ' ' || code == 0x7f ? fmt::format("\\u{:04x}", code) : std::string(1, letter);
  }
  return quoted + '"';
}

std::string toml_key(std::string_view key) {
  return is_word_with(key, "_-") ? std::string(key) : toml_string(key);
}

std::string inline_toml(const protocol::ValueTree& value) {
  if (value.kind == protocol::ValueTree::Kind::Word) return value.text;
  if (value.kind == protocol::ValueTree::Kind::Text) return toml_string(value.text);
  const bool is_table = value.kind == protocol::ValueTree::Kind::Object;
  std::vector<std::string> parts;
  parts.reserve(value.children.size());
  for (const protocol::ValueTree& child : value.children) {
    parts.push_back((is_table ? toml_key(child.key) + " = " : "") + inline_toml(child));
  }
  return (is_table ? "{" : "[") + join(parts, ", ") + (is_table ? "}" : "]");
}

// The library's own writer would leave keys unquoted that TOML 1.1 wants quoted.
void append_toml_table(const protocol::ValueTree& table, const std::string& prefix,
                       std::string& text) {
  for (const protocol::ValueTree& member : table.children) {
    if (member.kind == protocol::ValueTree::Kind::Object) continue;
    text += toml_key(member.key) + " = " + inline_toml(member) + "\n";
  }
  for (const protocol::ValueTree& member : table.children) {
    if (member.kind != protocol::ValueTree::Kind::Object) continue;
    const std::string name = prefix + toml_key(member.key);
    text += "\n[" + name + "]\n";
    append_toml_table(member, name + ".", text);
  }
}

}  // namespace

protocol::ValueTree parse_toml_settings(std::string_view text, const policy::Origin& file) {
  refuse_deep_keys(text, file);
  try {
    return from_toml(toml::parse(text), 0, file);
  } catch (const toml::parse_error& fault) {
    throw settings_fault(file, fault.source().begin.line, "not valid TOML");
  }
}

std::string write_toml_settings(const protocol::ValueTree& settings) {
  std::string text;
  append_toml_table(settings, "", text);
  return text;
}

}  // namespace corral::agent
