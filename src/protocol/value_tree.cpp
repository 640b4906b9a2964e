#include "protocol/value_tree.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"

namespace corral::protocol {
namespace {

class TreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  ValueTree take() { return std::move(open_.front().children.at(0)); }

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
  bool string(string_t& text) override { return add(Kind::Text, std::move(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(string_t& name) override {
    key_ = std::move(name);
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return open(Kind::Object); }
  bool start_array(std::size_t /*size*/) override { return open(Kind::List); }
  bool end_object() override { return !open_.back().repeats_a_key() && end_array(); }
  bool end_array() override {
    ValueTree closed = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(closed));
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  using Kind = ValueTree::Kind;

  bool add(Kind kind, std::string text) {
    open_.back().children.push_back({kind, std::move(text), std::exchange(key_, {})});
    return ++values_ <= kMaxTreeValues;
  }

  bool open(Kind kind) {
    open_.push_back({kind, "", std::exchange(key_, {})});
    return ++values_ <= kMaxTreeValues && open_.size() - 1 <= kMaxTreeDepth;
  }

  std::vector<ValueTree> open_{1};  // the first holds the result
  std::string key_;
  std::size_t values_ = 0;
};

}  // namespace

const ValueTree& ValueTree::operator[](std::string_view name) const {
  static const ValueTree kAbsent;
  const auto found = std::ranges::find(children, name, &ValueTree::key);
  return kind != Kind::Object || found == children.end() ? kAbsent : *found;
}

bool ValueTree::repeats_a_key() const {
  std::set<std::string> keys;
  return std::ranges::any_of(
      children, [&](const ValueTree& child) { return !keys.insert(lowercase(child.key)).second; });
}

std::optional<ValueTree> read_json(std::string_view text) {
  // The library takes a NUL for the end of the text.
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  TreeBuilder builder;
  if (!nlohmann::json::sax_parse(text, &builder)) return std::nullopt;
  return builder.take();
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace corral::protocol
