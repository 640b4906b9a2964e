#include <algorithm>
#include <unordered_map>
#include <utility>

#define JSON_NO_IO
#include <nlohmann/json.hpp>

#include "agent/settings_formats.h"
#include "agent/settings_tree.h"
#include "base/text.h"

namespace corral::agent {
namespace {

// As in JavaScript, the last value of a repeated key counts, in the place of the first.
void merge_repeated_keys(std::vector<protocol::ValueTree>& members) {
  if (members.size() < 2) return;
  std::unordered_map<std::string, std::size_t> locations;
  std::size_t kept = 0;
  for (protocol::ValueTree& member : members) {
    const auto [place, is_new] = locations.emplace(member.key, kept);
    if (is_new) ++kept;
    if (&members[place->second] != &member) members[place->second] = std::move(member);
  }
  members.resize(kept);
}

class JsonSettingsReader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  protocol::ValueTree take() { return std::move(open_.front().children.at(0)); }
  [[nodiscard]] std::size_t fault_offset() const { return fault_offset_; }  // 0: past a limit

  bool null() override { return add(Kind::Null, ""); }
  bool boolean(bool value) override { return add(Kind::Word, value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override {
    return add(Kind::Word, std::to_string(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return add(Kind::Word, std::to_string(value));
  }
  bool number_float(number_float_t /*value*/, const string_t& text) override {
    return add(Kind::Word, text);
  }
  bool string(string_t& text) override { return add(Kind::Text, text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(string_t& name) override {
    key_ = name;
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return open(Kind::Object); }
  bool start_array(std::size_t /*size*/) override { return open(Kind::List); }
  bool end_object() override {
    merge_repeated_keys(open_.back().children);
    return end_array();
  }
  bool end_array() override {
    protocol::ValueTree closed = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(closed));
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    fault_offset_ = position;
    return false;
  }

 private:
  using Kind = protocol::ValueTree::Kind;

  bool add(Kind kind, std::string text) {
    open_.back().children.push_back({kind, std::move(text), std::exchange(key_, {})});
    return ++values_ <= kMaxSettingsValues;
  }

  bool open(Kind kind) {
    open_.push_back({kind, "", std::exchange(key_, {})});
    return ++values_ <= kMaxSettingsValues && open_.size() - 1 <= protocol::kMaxTreeDepth;
  }

  std::vector<protocol::ValueTree> open_{1};  // the first holds the result
  std::string key_;
  std::size_t values_ = 0;
  std::size_t fault_offset_ = 0;
};

bool is_surrogate(std::string_view escape, std::string_view third_digits) {
  return escape.size() >= 6 && lowercase(escape.substr(0, 3)) == "\\ud" &&
         third_digits.find(escape[3]) != std::string_view::npos;
}

// Returns where the string ends. JavaScript writes half a pair where it has cut a text short.
std::size_t mend_string(std::string& text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] != '\\') continue;
    const std::string_view rest = std::string_view(text).substr(at);
    if (is_surrogate(rest, "89abAB") && is_surrogate(rest.substr(6), "cdefCDEF")) {
      at += 6;
    } else if (is_surrogate(rest, "89abcdefABCDEF")) {
      text.replace(at + 2, 4, "fffd");
    }
    ++at;
  }
  return at;
}

// Returns the comment's last position, which is `at` if none starts there.
std::size_t end_of_comment(std::string_view text, std::size_t at) {
  const std::string_view pair = text.substr(at, 2);
  if (pair == "//") return std::min(text.find('\n', at), text.size());
  return pair == "/*" ? std::min(text.find("*/", at + 2), text.size()) + 1 : at;
}

// What the library would refuse and the agents accept. Every byte keeps its place, for errors.
std::string without_trailing_commas(std::string text) {
  std::size_t comma = std::string::npos;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '/') at = end_of_comment(text, at);
    if (letter == '/' || static_cast<unsigned char>(letter) <= ' ') continue;
    if ((letter == '}' || letter == ']') && comma != std::string::npos) text[comma] = ' ';
    comma = letter == ',' ? at : std::string::npos;
    if (letter == '"') at = mend_string(text, at);
  }
  return text;
}

bool read_into(JsonSettingsReader& reader, std::string_view text) {
  return nlohmann::json::sax_parse(text, &reader, nlohmann::json::input_format_t::json,
                                   /*strict=*/true, /*ignore_comments=*/true);
}

// `margin` starts each line, and is empty if all is on one.
void append_json(const protocol::ValueTree& value, const std::string& margin, std::string& text) {
  const bool is_object = value.kind == protocol::ValueTree::Kind::Object;
  if (!is_object && value.kind != protocol::ValueTree::Kind::List) {
    if (value.is_null()) text += "null";
    text += value.kind == protocol::ValueTree::Kind::Text ? protocol::json_string(value.text)
                                                          : value.text;
    return;
  }
  const std::string inner = margin.empty() ? margin : margin + "  ";
  text += is_object ? '{' : '[';
  for (const protocol::ValueTree& child : value.children) {
    if (&child != &value.children.front()) text += ',';
    text += inner;
    if (is_object)
      text.append(protocol::json_string(child.key)).append(margin.empty() ? ":" : ": ");
    append_json(child, inner, text);
  }
  if (!value.children.empty()) text += margin;
  text += is_object ? '}' : ']';
}

}  // namespace

protocol::ValueTree parse_json_settings(std::string_view text, const policy::Origin& file) {
  if (trim(text).empty()) return {protocol::ValueTree::Kind::Object};
  // The library would take a NUL for the end of the text.
  std::size_t fault = text.find('\0');
  if (fault == std::string_view::npos) {
    if (JsonSettingsReader reader; read_into(reader, text)) return reader.take();
    JsonSettingsReader reader;
    if (read_into(reader, without_trailing_commas(std::string(text)))) return reader.take();
    if (reader.fault_offset() == 0) throw settings_too_large(file, 1);
    fault = reader.fault_offset() - 1;
  }
  throw settings_fault(file, std::ranges::count(text.substr(0, fault), '\n') + 1, "not valid JSON");
}

std::string write_json_settings(const protocol::ValueTree& settings, bool indented) {
  std::string text;
  append_json(settings, indented ? "\n" : "", text);
  return indented ? text + "\n" : text;
}

}  // namespace corral::agent
