#include "base/json.h"

#define JSON_NO_IO
#include <nlohmann/json.hpp>

namespace corral {
namespace {

using Tree = nlohmann::ordered_json;

// The library copies and prints by recursion, so depth is refused before it is parsed.
bool is_shallow(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  bool escaped = false;
  for (const char letter : text) {
    if (std::exchange(escaped, false)) continue;
    if (letter == '"') quoted = !quoted;
    if (quoted) {
      escaped = letter == '\\';
    } else if (letter == '[' || letter == '{') {
      if (++depth > Json::kMaxDepth) return false;
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
  return true;
}

std::string dump_tree(const Tree& tree, int indent) {
  return tree.dump(indent, ' ', /*ensure_ascii=*/true, Tree::error_handler_t::replace);
}

}  // namespace

struct Json::Value {
  Tree tree;
};

Json::Json(Value&& value) : value_(std::make_unique<Value>(std::move(value))) {}
Json::Json() : Json(Value{}) {}
Json::Json(bool flag) : Json(Value{Tree(flag)}) {}
Json::Json(double number) : Json(Value{Tree(number)}) {}
Json::Json(std::string_view text) : Json(Value{Tree(std::string(text))}) {}
Json::Json(const std::vector<std::string>& texts) : Json(Value{Tree(texts)}) {}
Json::Json(const Json& other) : Json(Value{other.value_->tree}) {}
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::operator=(Json other) noexcept {
  value_.swap(other.value_);
  return *this;
}

Json Json::from_signed(std::int64_t number) {
  return number < 0 ? Json(Value{Tree(number)}) : from_unsigned(number);
}

Json Json::from_unsigned(std::uint64_t number) {
  return Json(Value{Tree(number)});
}

Json Json::array() {
  return Json(Value{Tree::array()});
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json result(Value{Tree::object()});
  // The library copies every member, with all that it holds, each time an object grows.
  constexpr std::size_t kSpareRoom = 4;
  auto& map = result.value_->tree.get_ref<Tree::object_t&>();
  map.reserve(members.size() + kSpareRoom);
  for (const auto& [key, member] : members) map[std::string(key)] = member.value_->tree;
  return result;
}

std::optional<Json> Json::parse(std::string_view text) {
  // The library would take a NUL for the end of the text.
  if (!is_shallow(text) || text.find('\0') != std::string_view::npos) return std::nullopt;
  Tree tree = Tree::parse(text, nullptr, /*allow_exceptions=*/false);
  if (tree.is_discarded()) return std::nullopt;
  return Json(Value{std::move(tree)});
}

Json& Json::set(std::string_view key, Json member) {
  value_->tree[std::string(key)] = std::move(member.value_->tree);
  return *this;
}

Json& Json::erase(std::string_view key) {
  value_->tree.erase(std::string(key));
  return *this;
}

Json& Json::push(Json item) {
  value_->tree.push_back(std::move(item.value_->tree));
  return *this;
}

std::string Json::compact() const {
  return dump_tree(value_->tree, -1);
}

std::string Json::indented() const {
  return dump_tree(value_->tree, 2);
}

Json Json::operator[](std::string_view key) const {
  const auto found = value_->tree.find(std::string(key));
  return found == value_->tree.end() ? Json() : Json(Value{*found});
}

std::optional<std::string> Json::text() const {
  if (!value_->tree.is_string()) return std::nullopt;
  return value_->tree.get<std::string>();
}

std::optional<std::uint64_t> Json::whole_number() const {
  if (!value_->tree.is_number_unsigned()) return std::nullopt;
  return value_->tree.get<std::uint64_t>();
}

bool Json::is_true() const {
  return value_->tree.is_boolean() && value_->tree.get<bool>();
}

bool Json::is_null() const {
  return value_->tree.is_null();
}

bool Json::is_object() const {
  return value_->tree.is_object();
}

std::vector<std::string> Json::keys() const {
  std::vector<std::string> result;
  if (!is_object()) return result;
  for (const auto& member : value_->tree.items()) result.push_back(member.key());
  return result;
}

std::vector<Json> Json::items() const {
  std::vector<Json> result;
  if (!value_->tree.is_array()) return result;
  for (const Tree& item : value_->tree) result.push_back(Json(Value{item}));
  return result;
}

}  // namespace corral
