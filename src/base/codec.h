#pragma once

// Values as bytes, between two programs of one build. Decoding is safe for hostile bytes.
//
// A struct names what travels with a member `fields()`, or a function `fields_of(value)` in its
// namespace. Either returns a std::tie.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "base/secret_text.h"

namespace corral {

template <typename Value>
requires requires(Value value) {
  value.fields();
}
auto fields_of(Value& value) {
  return value.fields();
}

inline auto fields_of(Fix& fix) {
  return std::tie(fix.label, fix.action);
}

// An Error on its way from another process.
struct Failure {
  std::string reason;
  std::vector<Fix> fixes;

  auto fields() { return std::tie(reason, fixes); }
  [[noreturn]] void raise() const { throw Error(reason, fixes); }
};

class Encoder {
 public:
  template <typename Value>
  void put(const Value& value) {
    if constexpr (std::is_convertible_v<Value, std::string_view>) {
      writer_.sized(value);
    } else if constexpr (std::is_scalar_v<Value>) {
      writer_.number(static_cast<std::uint64_t>(value), sizeof value);
    } else if constexpr (requires(Value same) { fields_of(same); }) {
      put(fields_of(const_cast<Value&>(value)));
    } else if constexpr (std::is_same_v<Value, SecretText>) {
      put(value.text());
    } else if constexpr (requires { *value; }) {  // an optional or a shared pointer
      put(static_cast<bool>(value));
      if (value) put(*value);
    } else if constexpr (requires { value.valueless_by_exception(); }) {
      writer_.number(value.index(), 1);
      std::visit([this](const auto& held) { this->put(held); }, value);
    } else if constexpr (requires { Value::zero(); }) {  // a duration
      put(value.count());
    } else if constexpr (requires { std::tuple_size<Value>::value; }) {
      std::apply([&](const auto&... part) { (this->put(part), ...); }, value);
    } else {
      writer_.number(value.size(), 4);
      for (const auto& item : value) put(item);
    }
  }

  [[nodiscard]] std::string take() { return writer_.take(); }

 private:
  ByteWriter writer_;
};

// A string_view that it gives points into the bytes.
class Decoder {
 public:
  static constexpr int kMaxDepth = 200;  // of lists within lists

  explicit Decoder(std::string_view bytes) : reader_(bytes) {}

  template <typename Value>
  void get(Value& value) {
    if constexpr (std::is_convertible_v<Value, std::string_view>) {
      value = reader_.sized();
    } else if constexpr (std::is_scalar_v<Value>) {
      value = static_cast<Value>(reader_.number<std::uint64_t>(sizeof value));
    } else if constexpr (requires { fields_of(value); }) {
      auto fields = fields_of(value);
      get(fields);
    } else if constexpr (std::is_same_v<Value, SecretText>) {
      value = next<std::string>();
    } else if constexpr (requires { value.has_value(); }) {
      if (next<bool>()) value = next<typename Value::value_type>();
    } else if constexpr (requires { value.use_count(); }) {
      using Held = std::remove_const_t<typename Value::element_type>;
      if (next<bool>()) value = std::make_shared<Held>(next<Held>());
    } else if constexpr (requires { value.valueless_by_exception(); }) {
      get_alternative(value, next<std::uint8_t>());
    } else if constexpr (requires { Value::zero(); }) {
      value = Value(next<typename Value::rep>());
    } else if constexpr (requires { std::tuple_size<Value>::value; }) {
      std::apply([&](auto&... part) { (this->get(part), ...); }, value);
    } else {
      get_items(value);
    }
  }

  [[nodiscard]] bool is_whole() const { return reader_.ok() && reader_.rest().empty(); }

 private:
  template <typename Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }

  template <std::size_t kIndex = 0, typename Variant>
  void get_alternative(Variant& value, std::size_t index) {
    if constexpr (kIndex == std::variant_size_v<Variant>) {
      reader_.fail();
    } else if (index == kIndex) {
      value.template emplace<kIndex>(next<std::variant_alternative_t<kIndex, Variant>>());
    } else {
      get_alternative<kIndex + 1>(value, index);
    }
  }

  template <typename Items>
  void get_items(Items& items) {
    if (++depth_ > kMaxDepth) reader_.fail();
    for (auto left = next<std::uint32_t>(); left > 0 && reader_.ok(); --left) {
      if constexpr (requires { typename Items::mapped_type; }) {
        get(items[next<typename Items::key_type>()]);
      } else {
        items.insert(items.end(), next<typename Items::value_type>());
      }
    }
    --depth_;
  }

  ByteReader reader_;
  int depth_ = 0;
};

template <typename... Values>
std::string encode_values(const Values&... values) {
  Encoder encoder;
  (encoder.put(values), ...);
  return encoder.take();
}

// Nothing unless the bytes are just one such value.
template <typename Value>
std::optional<Value> decode_value(std::string_view bytes) {
  Decoder decoder(bytes);
  std::optional<Value> value(std::in_place);
  decoder.get(*value);
  if (!decoder.is_whole()) value.reset();
  return value;
}

}  // namespace corral
