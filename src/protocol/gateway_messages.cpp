#include "protocol/gateway_messages.h"

#include <type_traits>

#include "base/bytes.h"

namespace corral::protocol::wire {
namespace {

template <typename Value>
void put(ByteWriter& writer, Value& value) {
  if constexpr (std::is_same_v<Value, std::string>) {
    writer.sized(value);
  } else if constexpr (std::is_scalar_v<Value>) {
    writer.number(static_cast<std::uint64_t>(value), sizeof value);
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... field) { (put(writer, field), ...); }, value.fields());
  } else {
    writer.number(value.size(), 4);
    for (auto& item : value) put(writer, item);
  }
}

template <typename Value>
void get(ByteReader& reader, Value& value) {
  if constexpr (std::is_same_v<Value, std::string>) {
    value = reader.sized();
  } else if constexpr (std::is_scalar_v<Value>) {
    value = static_cast<Value>(reader.number<std::uint64_t>(sizeof value));
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... field) { (get(reader, field), ...); }, value.fields());
  } else {
    for (auto left = reader.number<std::uint32_t>(); left > 0 && reader.ok(); --left) {
      get(reader, value.emplace_back());
    }
  }
}

template <typename Variant>
std::string encode(Variant& message) {
  ByteWriter writer;
  writer.number(message.index(), 1);
  std::visit([&](auto& body) { put(writer, body); }, message);
  return writer.bytes();
}

template <typename Variant, std::size_t kIndex = 0>
std::optional<Variant> decode(std::size_t index, ByteReader& reader) {
  if constexpr (kIndex == std::variant_size_v<Variant>) {
    return std::nullopt;
  } else {
    if (index != kIndex) return decode<Variant, kIndex + 1>(index, reader);
    std::variant_alternative_t<kIndex, Variant> body;
    get(reader, body);
    if (!reader.ok() || !reader.rest().empty()) return std::nullopt;
    return Variant(std::move(body));
  }
}

}  // namespace

std::string encode_order(Order order) {
  return encode(order);
}

std::string encode_request(Request request) {
  return encode(request);
}

std::optional<Order> decode_order(std::string_view bytes) {
  ByteReader reader(bytes);
  return decode<Order>(reader.number<std::uint8_t>(), reader);
}

std::optional<Request> decode_request(std::string_view bytes) {
  ByteReader reader(bytes);
  return decode<Request>(reader.number<std::uint8_t>(), reader);
}

}  // namespace corral::protocol::wire
