#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace corral {

// A JSON value. It keeps the JSON library, which is slow to compile, in one file.
//
//   Json::object({{"version", 1}, {"hosts", Json::array().push("example.com")}}).indented()
class Json {
 public:
  static constexpr int kMaxDepth = 64;

  Json();  // null
  // NOLINTBEGIN(google-explicit-constructor): a plain value stands for its JSON
  Json(bool flag);
  Json(double number);
  template <std::signed_integral Number>
  Json(Number number) : Json(from_signed(number)) {}
  template <std::unsigned_integral Number>
  Json(Number number) : Json(from_unsigned(number)) {}
  Json(std::string_view text);
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const std::vector<std::string>& texts);
  // NOLINTEND(google-explicit-constructor)

  static Json array();
  // Members keep their order.
  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  // Nothing unless the text is one value, nested no deeper than kMaxDepth.
  static std::optional<Json> parse(std::string_view text);

  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(Json other) noexcept;
  ~Json();

  Json& set(std::string_view key, Json member);  // on an object
  Json& erase(std::string_view key);             // on an object
  Json& push(Json item);                         // on an array

  // Both are ASCII with no control character but indented()'s line ends, so they are safe on a
  // terminal. Invalid UTF-8 becomes U+FFFD. Neither ends in a line end.
  [[nodiscard]] std::string compact() const;
  [[nodiscard]] std::string indented() const;

  // Asked of a value of another type, these give null, nothing, false or no items.
  [[nodiscard]] Json operator[](std::string_view key) const;
  [[nodiscard]] std::optional<std::string> text() const;
  [[nodiscard]] std::optional<std::uint64_t> whole_number() const;
  [[nodiscard]] bool is_true() const;
  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_object() const;
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] std::vector<Json> items() const;

 private:
  struct Value;

  explicit Json(Value&& value);
  static Json from_signed(std::int64_t number);
  static Json from_unsigned(std::uint64_t number);

  std::unique_ptr<Value> value_;
};

}  // namespace corral
